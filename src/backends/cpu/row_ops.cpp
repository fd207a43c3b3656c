// The ops that treat each row on its own.
#include <algorithm>

#include "backends/cpu/ops.h"
#include "backends/cpu/tiles.h"

namespace tovrin::cpu {

ScratchSize scratch_size(const Graph& /*graph*/, const StepLimits& /*limits*/, const ops::Embed& /*op*/) { return {}; }

void run(Workspace& work, const Batch& batch, const ops::Embed& op) {
  const PackedMatrix& table = work.weights[op.table];
  const Kernels& kernels = *work.routine(OpKind::kEmbed, batch.rows.size(), table.format).kernels;
  work.threads.for_each(batch.rows.size(), [&](size_t row, size_t /*thread*/) {
    float* out = work.memory.row(op.out, row);
    const auto token = static_cast<size_t>(batch.rows[row].token);
    decode_tile_row(table.format, table.columns, table.tile(token / kTileRows), token % kTileRows, out);
    kernels.scale(out, op.scale, table.columns, out);
  });
}

ScratchSize scratch_size(const Graph& /*graph*/, const StepLimits& /*limits*/, const ops::SelectRows& /*op*/) {
  return {};
}

void run(Workspace& work, const Batch& batch, const ops::SelectRows& op) {
  for (size_t row = 0; row < batch.outputs.size(); ++row) {
    std::copy_n(work.memory.row(op.in, batch.outputs[row]), work.width(op.in), work.memory.row(op.out, row));
  }
}

ScratchSize scratch_size(const Graph& /*graph*/, const StepLimits& /*limits*/, const ops::Softcap& /*op*/) {
  return {};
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

}  // namespace tovrin::cpu
