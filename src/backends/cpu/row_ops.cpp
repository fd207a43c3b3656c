// The ops that treat each row on its own.
#include <algorithm>
#include <numeric>

#include "backends/cpu/ops.h"
#include "backends/cpu/tiles.h"
#include "base/arithmetic.h"

namespace tovrin::cpu {

void run(Workspace& work, const Batch& batch, const ops::Embed& op) {
  const PackedMatrix& table = work.weights[op.table];
  const Kernels& kernels = *work.routine(OpKind::kEmbed, batch.rows.size(), table.format).kernels;
  work.threads.for_each(batch.rows.size(), [&](size_t row, size_t /*thread*/) {
    if (is_image(batch.rows[row].token)) return;
    float* out = work.memory.row(op.out, row);
    const auto token = static_cast<size_t>(batch.rows[row].token);
    decode_tile_row(table.format, table.columns, table.tile(token / kTileRows), token % kTileRows, out);
    kernels.scale(out, op.scale, table.columns, out);
  });
}

void run(Workspace& work, const Batch& batch, const ops::SelectRows& op) {
  for (size_t row = 0; row < batch.outputs.size(); ++row) {
    std::copy_n(work.memory.row(op.in, batch.outputs[row]), work.width(op.in), work.memory.row(op.out, row));
  }
}

void run(Workspace& work, const Batch& batch, const ops::Softcap& op) {
  const size_t rows = batch.count(work.graph.values[op.in].rows);
  const Kernels& kernels = *work.routine(OpKind::kSoftcap, rows).kernels;
  work.threads.for_each(rows, [&](size_t row, size_t /*thread*/) {
    kernels.softcap(work.memory.row(op.in, row), op.cap, work.width(op.in), work.memory.row(op.out, row));
  });
}

ScratchSize scratch_size(const Graph& graph, const StepLimits& /*limits*/, const ops::Mix& op) {
  Carver carver;
  carver.take<float>(graph.values[op.out].width);
  return {.thread_bytes = carver.bytes()};
}

void run(Workspace& work, const Batch& batch, const ops::Mix& op) {
  const size_t rows = batch.count(work.graph.values[op.out].rows);
  const size_t width = work.width(op.out);
  const Kernels& kernels = *work.routine(OpKind::kMix, rows).kernels;
  work.threads.for_each(rows, [&](size_t row, size_t thread) {
    float* out = work.memory.row(op.out, row);
    const auto normed = [&](const ops::Mix::Term& term, float* room) {
      return work.normed(kernels, term.norm, work.memory.row(term.value, row) + term.first_column, width, room);
    };
    kernels.add(normed(op.terms[0], out), normed(op.terms[1], work.thread_scratch(thread).take<float>(width)), width,
                out);
    kernels.scale(out, op.scale, width, out);
    const auto gate = op.activation == Activation::kSilu ? kernels.silu_gate : kernels.gelu_gate;
    if (op.gate) gate(work.memory.row(*op.gate, row), out, width, out);
  });
}

void run(Workspace& work, const Batch& batch, const ops::LayerNorm& op) {
  const size_t rows = batch.count(work.graph.values[op.out].rows);
  const size_t width = work.width(op.out);
  const Kernels& kernels = *work.routine(OpKind::kLayerNorm, rows).kernels;
  work.threads.for_each(rows, [&](size_t row, size_t /*thread*/) {
    float* sum = work.memory.row(op.sum, row);
    float* out = work.memory.row(op.out, row);
    kernels.add(work.memory.row(op.x, row), work.memory.row(op.branch, row), width, sum);
    const float mean = std::reduce(sum, sum + width) / static_cast<float>(width);
    std::transform(sum, sum + width, out, [mean](float x) { return x - mean; });
    kernels.add(work.normed(kernels, op.norm, out, width, out), work.memory.vector(op.bias), width, out);
  });
}

ScratchSize scratch_size(const Graph& graph, const StepLimits& /*limits*/, const ops::Activate& op) {
  Carver carver;
  carver.take<float>(graph.values[op.out].width);
  return {.shared_bytes = carver.bytes()};
}

// A gate on a row of ones.
void run(Workspace& work, const Batch& batch, const ops::Activate& op) {
  const size_t rows = batch.count(work.graph.values[op.out].rows);
  const size_t width = work.width(op.out);
  const Kernels& kernels = *work.routine(OpKind::kActivate, rows).kernels;
  const auto gate = op.activation == Activation::kSilu ? kernels.silu_gate : kernels.gelu_gate;
  auto* ones = work.shared_scratch().take<float>(width);
  std::fill_n(ones, width, 1.0F);
  work.threads.for_each(rows, [&](size_t row, size_t /*thread*/) {
    gate(work.memory.row(op.in, row), ones, width, work.memory.row(op.out, row));
  });
}

void run(Workspace& work, const Batch& batch, const ops::Pool& op) {
  const size_t outputs = batch.outputs.size();
  const Kernels& kernels = *work.routine(OpKind::kPool, outputs).kernels;
  work.threads.for_each(outputs, [&](size_t first, size_t /*thread*/) {
    float* out = work.memory.row(op.out, first);
    const float share = 1 / static_cast<float>(ceil_div(batch.rows.size() - first, outputs));
    std::fill_n(out, work.width(op.out), 0.0F);
    for (size_t row = first; row < batch.rows.size(); row += outputs) {
      kernels.add_scaled(work.memory.row(op.in, row), share, work.width(op.out), out);
    }
  });
}

}  // namespace tovrin::cpu
