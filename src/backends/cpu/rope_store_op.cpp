#include <algorithm>

#include "backends/cpu/ops.h"
#include "base/arithmetic.h"

namespace tovrin::cpu {

HeadLayout head_layout(size_t head_dim) {
  const size_t padded_dim = round_up(head_dim, kTileRows);
  return {.head_dim = head_dim,
          .padded_dim = padded_dim,
          .values_at = kPageTokens * head_dim,
          .halves = kPageTokens * (head_dim + padded_dim),
          .partial_floats = padded_dim + kTileRows};
}

ScratchSize scratch_size(const Graph& graph, const StepLimits& /*limits*/, const ops::RopeStore& op) {
  Carver carver;
  carver.take<float>(graph.states[op.state].head_dim);
  return {.thread_bytes = carver.bytes()};
}

void run(Workspace& work, const Batch& batch, const ops::RopeStore& op) {
  const Kernels& kernels = *work.routine(OpKind::kRopeStore, batch.rows.size()).kernels;
  const AttentionState& state = work.graph.states[op.state];
  const HeadLayout head = head_layout(state.head_dim);
  const size_t pairs = work.graph.ropes[op.rope].frequencies.size();

  work.threads.for_each(batch.rows.size(), [&](size_t row, size_t thread) {
    const size_t position = batch.rows[row].position;
    const float* turns = work.turns.at(op.rope, row, position);
    const auto norm_and_turn = [&](const float* in, const std::optional<Norm>& norm, float* out) {
      if (work.normed(kernels, norm, in, head.head_dim, out) != out) std::copy_n(in, head.head_dim, out);
      kernels.turn(out, turns, pairs);
    };

    for (size_t at = 0; at < work.width(op.q); at += head.head_dim) {
      norm_and_turn(work.memory.row(op.q, row) + at, op.q_norm, work.memory.row(op.out, row) + at);
    }
    auto* key = work.thread_scratch(thread).take<float>(head.head_dim);
    auto* page = reinterpret_cast<uint16_t*>(work.memory.page(op.state, *batch.rows[row].sequence, position));
    for (size_t kv_head = 0; kv_head < state.kv_heads; ++kv_head) {
      const size_t at = kv_head * head.head_dim;
      norm_and_turn(work.memory.row(op.k, row) + at, op.k_norm, key);
      kernels.store_key_and_value(head, key, work.memory.row(op.v, row) + at, position % kPageTokens,
                                  page + kv_head * head.halves);
    }
  });
}

}  // namespace tovrin::cpu
