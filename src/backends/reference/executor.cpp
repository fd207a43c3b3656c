#include "backends/reference/executor.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/reference/functions.h"
#include "base/arithmetic.h"

namespace tovrin::reference {
namespace {

// Rounded up to whole blocks of the cache.
size_t widest_row(const Graph& graph) {
  size_t widest = 0;
  for (const Tensor& matrix : graph.matrices) widest = std::max(widest, matrix.columns);
  for (const AttentionState& state : graph.states) widest = std::max(widest, state.head_dim);
  for (const DeltaNetSettings& state : graph.recurrent_states) widest = std::max(widest, state.channels());
  for (const Op& op : graph.ops) {
    if (op.kind() == OpKind::kMix) widest = std::max(widest, graph.values[op.result()].width);
    if (const auto* route = std::get_if<ops::Route>(&op.action))
      widest = std::max(widest, graph.values[route->scores].width);
  }
  return round_up(widest, format_info(WeightFormat::Q8_0).block_weights);
}

size_t largest_state(const Graph& graph) {
  size_t floats = 0;
  for (const DeltaNetSettings& state : graph.recurrent_states) {
    floats = std::max(floats, ReferenceExecutor::state_floats(state));
  }
  return floats;
}

}  // namespace

uint64_t ReferenceExecutor::scratch_bytes(const Graph& graph, const StepLimits& limits) {
  return ((limits.batch + 3) * widest_row(graph) + largest_state(graph)) * sizeof(float) +
         (widest_row(graph) + limits.context) * sizeof(double);
}

ReferenceExecutor::ReferenceExecutor(const Graph& graph, const Plan& plan, const Backend& backend,
                                     const Progress& progress)
    : graph_(graph),
      memory_(graph, plan, backend),
      inputs_(plan.limits.batch * widest_row(graph)),
      line_(widest_row(graph)),
      turns_(widest_row(graph)),
      hidden_(widest_row(graph)),
      recurrent_(largest_state(graph)),
      sums_(widest_row(graph)),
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

double ReferenceExecutor::inverse_rms(std::span<const float> x, float epsilon) {
  double squares = 0;
  for (const double element : x) squares += element * element;
  return 1 / std::sqrt(squares / static_cast<double>(x.size()) + epsilon);
}

void ReferenceExecutor::apply(const std::optional<Norm>& norm, std::span<float> x) const {
  if (!norm) return;
  const double scale = inverse_rms(x, norm->epsilon);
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
      for (size_t i = 0; i < sum.size(); ++i) sum[i] = (sum[i] + x[i]) * operand.addition->scale;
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

void ReferenceExecutor::run(const Batch& batch, const ops::Embed& op) {
  for (size_t r = 0; r < batch.rows.size(); ++r) {
    if (is_image(batch.rows[r].token)) continue;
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

void ReferenceExecutor::run(const Batch& batch, const ops::SelectRows& op) {
  for (size_t r = 0; r < batch.outputs.size(); ++r)
    std::ranges::copy(row(op.in, batch.outputs[r]), row(op.out, r).begin());
}

void ReferenceExecutor::run(const Batch& batch, const ops::Softcap& op) {
  for (size_t r = 0; r < batch.count(graph_.values[op.in].rows); ++r) {
    std::ranges::transform(row(op.in, r), row(op.out, r).begin(),
                           [&](float x) { return static_cast<float>(op.cap * std::tanh(finite_or_nan(x) / op.cap)); });
  }
}

void ReferenceExecutor::run(const Batch& batch, const ops::Mix& op) {
  for (size_t r = 0; r < batch.count(graph_.values[op.out].rows); ++r) {
    const std::span<float> out = row(op.out, r);
    const std::span<float> term = std::span(hidden_).first(out.size());
    std::ranges::fill(out, 0);
    for (const auto& [value, first_column, norm] : op.terms) {
      std::copy_n(&row(value, r)[first_column], term.size(), term.begin());
      apply(norm, term);
      for (size_t i = 0; i < out.size(); ++i) out[i] += term[i];
    }
    for (size_t i = 0; i < out.size(); ++i) {
      out[i] = static_cast<float>(out[i] * op.scale * (op.gate ? activate(op.activation, row(*op.gate, r)[i]) : 1));
    }
  }
}

void ReferenceExecutor::run(const Batch& batch, const ops::LayerNorm& op) {
  for (size_t r = 0; r < batch.count(graph_.values[op.out].rows); ++r) {
    const std::span<float> sum = row(op.sum, r);
    const std::span<float> out = row(op.out, r);
    std::ranges::transform(row(op.x, r), row(op.branch, r), sum.begin(), std::plus());
    const double mean = std::accumulate(sum.begin(), sum.end(), 0.0) / static_cast<double>(sum.size());
    std::ranges::transform(sum, out.begin(), [&](float x) { return static_cast<float>(x - mean); });
    apply(op.norm, out);
    for (size_t i = 0; i < out.size(); ++i) out[i] += memory_.vector(op.bias)[i];
  }
}

void ReferenceExecutor::run(const Batch& batch, const ops::Activate& op) {
  std::ranges::transform(memory_.read(batch, op.in), memory_.row(op.out, 0),
                         [&](float x) { return static_cast<float>(activate(op.activation, x)); });
}

void ReferenceExecutor::run(const Batch& batch, const ops::Pool& op) {
  const std::span<const float> in = memory_.read(batch, op.in);
  const size_t count = batch.outputs.size() * graph_.values[op.out].width;
  for (size_t i = 0; i < count; ++i) {
    double sum = 0;
    for (size_t at = i; at < in.size(); at += count) sum += in[at];
    memory_.row(op.out, 0)[i] = static_cast<float>(sum / static_cast<double>(ceil_div(in.size() - i, count)));
  }
}

}  // namespace tovrin::reference
