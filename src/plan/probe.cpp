#include "plan/probe.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

namespace tovrin {
namespace {

constexpr size_t kProbeRows = 75;     // of a matrix: several tiles and a part of one
constexpr size_t kProbeHidden = 256;  // of an expert: whole blocks of any format

// Inputs in 8 bits are off by 0.4% to 1% in each product. A wrong kernel is off by tens of percent.
constexpr double kProductTolerance = 0.03;
constexpr double kHalfTolerance = 0.005;  // where fp16 rounds
constexpr double kFloatTolerance = 1e-5;

// `rows` rows from `first` on, starting over at the tensor's end, and cut to `columns`.
Tensor corner(const Tensor& whole, size_t first, size_t rows, size_t columns) {
  Tensor part{whole.name, whole.format, rows, columns};
  part.read_rows = [whole, first, bytes = part.row_bytes()](size_t start, size_t count, std::byte* out) {
    std::vector<std::byte> row(whole.row_bytes());
    for (size_t i = 0; i < count; ++i) {
      whole.read_rows((first + start + i) % whole.rows, 1, row.data());
      std::memcpy(out + i * bytes, row.data(), bytes);
    }
  };
  return part;
}

class ProbeMaker {
 public:
  explicit ProbeMaker(const ProbeShape& shape) : shape_(shape), width_(shape.matrix.columns) {}

  Probe make(const Kernel& kernel) {
    probe_.steps = kernel.max_rows < SIZE_MAX ? std::vector<size_t>{1, 3} : std::vector<size_t>{21, 1};
    probe_.tolerance = kProductTolerance;
    graph_.vocabulary_size = kProbeRows;
    switch (kernel.op) {
      case OpKind::kEmbed:
        add(ops::Embed{matrix(kProbeRows, width_), 1.5F, value(width_)}, kFloatTolerance);
        break;
      case OpKind::kLinear:
        add(ops::Linear{operand(), {projection(kProbeRows), projection(16)}, {value(kProbeRows), value(16)}});
        break;
      case OpKind::kGatedLinear:
        add(ops::GatedLinear{operand(), projection(kProbeRows), projection(kProbeRows), shape_.activation,
                             value(kProbeRows)});
        break;
      case OpKind::kSelectRows:
        add(ops::SelectRows{value(301), value(301, RowSet::kOutputs)}, kFloatTolerance);
        break;
      case OpKind::kSoftcap:
        add(ops::Softcap{value(301), 0.5F, value(301)}, kHalfTolerance);
        break;
      case OpKind::kRoute:
        add(ops::Route{value(shape_.experts), shape_.experts_used, true, value(2 * shape_.experts_used),
                       vector(shape_.experts, 0.5F, 1.5F)},
            kFloatTolerance);
        break;
      case OpKind::kMix:
        add(ops::Mix{{{{value(700), 399, norm(301)}, {value(301)}}}, 0.75F, value(301), shape_.activation, value(301)},
            kFloatTolerance);
        break;
      case OpKind::kLayerNorm:
        add(ops::LayerNorm{value(shape_.norm_width), value(shape_.norm_width), value(shape_.norm_width),
                           norm(shape_.norm_width), vector(shape_.norm_width, -1, 1), value(shape_.norm_width)},
            kFloatTolerance);
        break;
      case OpKind::kActivate:
        add(ops::Activate{value(301), shape_.activation, value(301)}, kFloatTolerance);
        break;
      case OpKind::kPool:
        add(ops::Pool{value(301), value(301, RowSet::kOutputs)}, kFloatTolerance);
        break;
      case OpKind::kRopeStore:
      case OpKind::kAttention:
        add_attention();
        break;
      case OpKind::kExperts:
        add_experts();
        break;
      case OpKind::kDeltaNet:
        add_delta_net();
    }
    graph_.logits = graph_.ops.back().result();
    return std::move(probe_);
  }

 private:
  void add(Op::Action action, double tolerance = kProductTolerance) {
    graph_.ops.push_back({std::move(action)});
    probe_.tolerance = tolerance;
  }

  ValueId value(size_t width, RowSet rows = RowSet::kAll) {
    graph_.values.push_back({width, rows});
    return graph_.values.size() - 1;
  }

  VectorId vector(size_t count, float least, float most) {
    const std::vector<float> values = probe_floats(count, graph_.vectors.size(), least, most);
    graph_.vectors.push_back(
        {"probe", WeightFormat::F32, 1, count, [values](size_t /*first*/, size_t /*rows*/, std::byte* out) {
           std::memcpy(out, values.data(), 4 * values.size());
         }});
    return graph_.vectors.size() - 1;
  }

  MatrixId matrix(size_t rows, size_t columns, size_t experts = 1) {
    graph_.matrices.push_back(corner(shape_.matrix, 31 * graph_.matrices.size(), experts * rows, columns));
    graph_.matrices.back().experts = experts;
    return graph_.matrices.size() - 1;
  }

  Norm norm(size_t width) { return {vector(width, 0.5F, 1.5F), 1e-6F}; }

  // A bias that is too small to hide the product.
  Projection projection(size_t rows) { return {matrix(rows, width_), vector(rows, -0.05F, 0.05F)}; }

  Operand operand(bool may_add = true) {
    Operand input{value(width_)};
    if (const auto& addition = shape_.input.addition; addition && may_add) {
      input.addition = {value(width_), addition->branch_norm ? std::optional(norm(width_)) : std::nullopt,
                        value(width_), 0.75F};
    }
    if (shape_.input.norm) input.norm = norm(width_);
    return input;
  }

  // The prompt crosses a page.
  void add_attention() {
    const size_t head = shape_.state.head_dim;
    const size_t q_width = shape_.heads * head;
    const size_t kv_width = shape_.state.kv_heads * head;
    graph_.states = {shape_.state};
    graph_.states[0].pool = 0;
    graph_.windows = {0};
    graph_.ropes = {{probe_floats(shape_.rope_pairs, 1, 0, 1)}};
    const ValueId q = value(q_width);
    add(ops::RopeStore{value(q_width), value(kv_width), value(kv_width), norm(head), norm(head), 0, 0, q,
                       shape_.norms_values});
    add(ops::Attention{q, 0, 1 / std::sqrt(static_cast<float>(head)), value(q_width), value(q_width)}, kHalfTolerance);
    probe_.steps = {kPageTokens + 6, 1, 3};
  }

  void add_experts() {
    const size_t hidden = std::min(width_, kProbeHidden);
    probe_.choices = value(4);
    add(ops::Experts{operand(false), *probe_.choices, matrix(hidden, width_, kProbeExperts),
                     matrix(hidden, width_, kProbeExperts), matrix(width_, hidden, kProbeExperts), shape_.activation,
                     std::nullopt, value(width_)});
  }

  void add_delta_net() {
    const DeltaNetSettings& net = graph_.recurrent_states.emplace_back(shape_.delta_net);
    const size_t width = net.value_heads * net.value_dim;
    add(ops::DeltaNet{value(net.channels()), value(width), value(net.value_heads), value(net.value_heads),
                      vector(net.channels() * net.taps, -1, 1), vector(net.value_heads, -0.3F, -0.01F),
                      vector(net.value_heads, -1, 1), norm(net.value_dim), 0, value(width)},
        kHalfTolerance);
  }

  const ProbeShape& shape_;
  size_t width_;
  Probe probe_;
  Graph& graph_ = probe_.graph;
};

ProbeShape shape_of(const Graph& graph, const Op& op) {
  ProbeShape shape;
  std::visit(
      [&](const auto& action) {
        if constexpr (requires { action.input; }) shape.input = action.input;
        if constexpr (requires { action.activation; }) shape.activation = action.activation;
      },
      op.action);
  if (const auto* store = std::get_if<ops::RopeStore>(&op.action)) {
    shape.state = graph.states[store->state];
    shape.heads = graph.values[store->q].width / shape.state.head_dim;
    shape.rope_pairs = graph.ropes[store->rope].frequencies.size();
    shape.norms_values = store->norms_values;
  } else if (const auto* route = std::get_if<ops::Route>(&op.action)) {
    shape.experts = graph.values[route->scores].width;
    shape.experts_used = route->used;
  } else if (op.kind() == OpKind::kLayerNorm) {
    shape.norm_width = graph.values[op.result()].width;
  } else if (const auto* net = std::get_if<ops::DeltaNet>(&op.action)) {
    shape.delta_net = graph.recurrent_states[net->state];
  }
  return shape;
}

}  // namespace

std::vector<ProbeShape> probe_shapes(const Graph& graph, const Kernel& kernel) {
  const OpKind kind = kernel.op == OpKind::kAttention ? OpKind::kRopeStore : kernel.op;
  std::vector<ProbeShape> shapes;
  for (const Op& op : graph.ops) {
    if (op.kind() != kind) continue;
    ProbeShape shape = shape_of(graph, op);
    for (const MatrixId id : op.matrices()) {
      if (graph.matrices[id].format == kernel.format && shape.matrix.rows == 0) shape.matrix = graph.matrices[id];
    }
    const auto has_same_heads = [&](const ProbeShape& other) { return other.state.head_dim == shape.state.head_dim; };
    if ((!kernel.format || shape.matrix.rows > 0) && std::ranges::none_of(shapes, has_same_heads))
      shapes.push_back(shape);
  }
  return shapes;
}

Probe make_probe(const Kernel& kernel, const ProbeShape& shape) { return ProbeMaker(shape).make(kernel); }

std::vector<float> probe_floats(size_t count, size_t seed, float least, float most) {
  std::mt19937 random(static_cast<uint32_t>(seed));
  std::vector<float> values(count);
  for (float& value : values) value = least + (most - least) * static_cast<float>(random() >> 8) / (1 << 24);
  return values;
}

}  // namespace tovrin
