#include "backends/reference/executor.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/half.h"
#include "graph/rope.h"

namespace tovrin::reference {
namespace {

size_t widest_row(const Graph& graph) {
  size_t widest = 0;
  for (const Tensor& matrix : graph.matrices) widest = std::max(widest, matrix.columns);
  for (const AttentionState& state : graph.states) widest = std::max(widest, state.kv_heads * state.head_dim);
  return widest;
}

double activate(Activation activation, double x) {
  if (activation == Activation::kSilu) return x / (1 + std::exp(-x));
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

// For steps that would turn infinity into something that looks like an answer.
float nan_unless_below(float limit, float x) { return std::abs(x) < limit ? x : NAN; }

void turn(std::span<float> head, std::span<const float> cosines, std::span<const float> sines) {
  const size_t pairs = cosines.size();
  for (size_t i = 0; i < pairs; ++i) {
    const double a = head[i];
    const double b = head[pairs + i];
    head[i] = static_cast<float>(a * cosines[i] - b * sines[i]);
    head[pairs + i] = static_cast<float>(a * sines[i] + b * cosines[i]);
  }
}

void softmax(std::span<double> scores) {
  const double greatest = *std::ranges::max_element(scores);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(score - greatest);
  for (double& score : scores) score /= sum;
}

}  // namespace

uint64_t ReferenceExecutor::scratch_bytes(const Graph& graph, const StepLimits& limits) {
  return (limits.batch + 2) * widest_row(graph) * sizeof(float) + limits.context * sizeof(double);
}

ReferenceExecutor::ReferenceExecutor(const Graph& graph, const Plan& plan, const Backend& backend,
                                     const Progress& progress)
    : graph_(graph),
      memory_(graph, plan, backend),
      inputs_(plan.limits.batch * widest_row(graph)),
      line_(widest_row(graph)),
      turns_(widest_row(graph)),
      weights_(plan.limits.context) {
  uint64_t total_bytes = 0;
  for (const Tensor& matrix : graph.matrices) total_bytes += matrix.bytes();
  uint64_t done_bytes = 0;
  for (const Tensor& matrix : graph.matrices) {
    matrix.read_rows(0, matrix.rows, matrices_.emplace_back(matrix.bytes()).data());
    done_bytes += matrix.bytes();
    if (progress) progress("loading", done_bytes, total_bytes);
  }
}

void ReferenceExecutor::run(const Batch& batch, std::span<const Op> ops) {
  for (const Op& op : ops) std::visit([&](const auto& action) { run(batch, action); }, op.action);
}

void ReferenceExecutor::decode_row(MatrixId matrix, size_t row, std::span<float> out) const {
  const Tensor& tensor = graph_.matrices[matrix];
  format_info(tensor.format).decode(matrices_[matrix].data() + row * tensor.row_bytes(), out);
}

void ReferenceExecutor::apply(const std::optional<Norm>& norm, std::span<float> x) const {
  if (!norm) return;
  double squares = 0;
  for (const double element : x) squares += element * element;
  const double scale = 1 / std::sqrt(squares / static_cast<double>(x.size()) + norm->epsilon);
  const float* gain = memory_.vector(norm->gain);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(x[i] * scale * gain[i]);
}

size_t ReferenceExecutor::evaluate(const Batch& batch, const Operand& operand) {
  const Value& shape = graph_.values[operand.x];
  const size_t rows = batch.count(shape.rows);
  for (size_t r = 0; r < rows; ++r) {
    std::span<const float> x = row(operand.x, r);
    if (operand.addition) {
      const std::span<float> sum = row(operand.addition->sum, r);
      std::ranges::copy(row(operand.addition->branch, r), sum.begin());
      apply(operand.addition->branch_norm, sum);
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += x[i];
      x = sum;
    }
    const std::span<float> input = std::span(inputs_).subspan(r * shape.width, shape.width);
    std::ranges::copy(x, input.begin());
    apply(operand.norm, input);
  }
  return rows;
}

template <typename Use>
void ReferenceExecutor::project(const Projection& projection, size_t rows, const Use& use) {
  if (rows == 0) return;
  const Tensor& matrix = graph_.matrices[projection.matrix];
  const std::span<float> weights = std::span(line_).first(matrix.columns);
  for (size_t feature = 0; feature < matrix.rows; ++feature) {
    decode_row(projection.matrix, feature, weights);
    for (size_t r = 0; r < rows; ++r) {
      double sum = projection.bias ? memory_.vector(*projection.bias)[feature] : 0;
      for (size_t i = 0; i < weights.size(); ++i) sum += double{weights[i]} * inputs_[r * weights.size() + i];
      use(r, feature, sum);
    }
  }
}

std::span<uint16_t> ReferenceExecutor::stored(StateId state, const Sequence& sequence, size_t position) const {
  const size_t halves = 2 * graph_.states[state].kv_heads * graph_.states[state].head_dim;
  return {memory_.page(state, sequence, position) + position % kPageTokens * halves, halves};
}

void ReferenceExecutor::run(const Batch& batch, const ops::Embed& op) {
  for (size_t r = 0; r < batch.rows.size(); ++r) {
    decode_row(op.table, static_cast<size_t>(batch.rows[r].token), row(op.out, r));
    for (float& x : row(op.out, r)) x *= op.scale;
  }
}

void ReferenceExecutor::run(const Batch& batch, const ops::Linear& op) {
  const size_t rows = evaluate(batch, op.input);
  for (size_t i = 0; i < op.projections.size(); ++i) {
    project(op.projections[i], rows,
            [&](size_t r, size_t feature, double y) { row(op.outs[i], r)[feature] = static_cast<float>(y); });
  }
}

void ReferenceExecutor::run(const Batch& batch, const ops::GatedLinear& op) {
  const size_t rows = evaluate(batch, op.input);
  project(op.gate, rows, [&](size_t r, size_t feature, double y) {
    row(op.out, r)[feature] = static_cast<float>(activate(op.activation, y));
  });
  project(op.up, rows, [&](size_t r, size_t feature, double y) { row(op.out, r)[feature] *= static_cast<float>(y); });
}

void ReferenceExecutor::run(const Batch& batch, const ops::RopeStore& op) {
  const Rope& rope = graph_.ropes[op.rope];
  const size_t pairs = rope.frequencies.size();
  const size_t head_dim = graph_.states[op.state].head_dim;
  const auto norm_and_turn = [&](std::span<const float> in, const std::optional<Norm>& norm, std::span<float> out) {
    std::ranges::copy(in, out.begin());
    for (size_t start = 0; start < in.size(); start += head_dim) {
      const std::span<float> head = out.subspan(start, head_dim);
      apply(norm, head);
      turn(head, std::span(turns_).first(pairs), std::span(turns_).subspan(pairs, pairs));
    }
  };

  for (size_t r = 0; r < batch.rows.size(); ++r) {
    rope_turns(rope, batch.rows[r].position, turns_.data());
    norm_and_turn(row(op.q, r), op.q_norm, row(op.out, r));
    const std::span<float> keys = std::span(line_).first(graph_.values[op.k].width);
    norm_and_turn(row(op.k, r), op.k_norm, keys);

    const std::span<uint16_t> cell = stored(op.state, *batch.rows[r].sequence, batch.rows[r].position);
    std::ranges::transform(keys, cell.begin(),
                           [](float x) { return float_to_half(nan_unless_below(kHalfOverflow, x)); });
    std::ranges::transform(row(op.v, r), cell.subspan(keys.size()).begin(), float_to_half);
  }
}

void ReferenceExecutor::run(const Batch& batch, const ops::Attention& op) {
  const auto [kv_heads, head_dim, pool] = graph_.states[op.state];
  const size_t heads = graph_.values[op.q].width / head_dim;
  for (size_t r = 0; r < batch.rows.size(); ++r) {
    const Sequence& sequence = *batch.rows[r].sequence;
    const size_t first = first_visible(batch.rows[r].position, graph_.windows[pool]);
    const std::span<double> weights = std::span(weights_).first(batch.rows[r].position + 1 - first);

    for (size_t head = 0; head < heads; ++head) {
      const float* query = &row(op.q, r)[head * head_dim];
      const size_t key_at = head / (heads / kv_heads) * head_dim;
      for (size_t j = 0; j < weights.size(); ++j) {
        const uint16_t* key = &stored(op.state, sequence, first + j)[key_at];
        weights[j] = 0;
        for (size_t i = 0; i < head_dim; ++i) weights[j] += double{query[i]} * half_to_float(key[i]) * op.scale;
      }
      softmax(weights);

      const size_t value_at = kv_heads * head_dim + key_at;
      for (size_t i = 0; i < head_dim; ++i) {
        double sum = 0;
        for (size_t j = 0; j < weights.size(); ++j) {
          sum += weights[j] * half_to_float(stored(op.state, sequence, first + j)[value_at + i]);
        }
        row(op.out, r)[head * head_dim + i] = static_cast<float>(sum);
      }
    }
  }
}

void ReferenceExecutor::run(const Batch& batch, const ops::SelectRows& op) {
  for (size_t r = 0; r < batch.outputs.size(); ++r)
    std::ranges::copy(row(op.in, batch.outputs[r]), row(op.out, r).begin());
}

void ReferenceExecutor::run(const Batch& batch, const ops::Softcap& op) {
  for (size_t r = 0; r < batch.count(graph_.values[op.in].rows); ++r) {
    std::ranges::transform(row(op.in, r), row(op.out, r).begin(), [&](float x) {
      return static_cast<float>(op.cap * std::tanh(double{nan_unless_below(INFINITY, x)} / op.cap));
    });
  }
}

}  // namespace tovrin::reference
