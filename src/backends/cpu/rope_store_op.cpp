#include <algorithm>
#include <array>

#include "backends/cpu/ops.h"
#include "base/arithmetic.h"
#include "quant/q8_0.h"

namespace tovrin::cpu {
namespace {

static_assert(kCacheBlock == q8_0::Block::kWeights);

// A short last block is filled up with zeros.
q8_0::Block encode_block(const HeadLayout& head, const float* x, size_t block) {
  std::array<float, kCacheBlock> padded{};
  std::copy_n(x + block * kCacheBlock, std::min(kCacheBlock, head.head_dim - block * kCacheBlock), padded.begin());
  return q8_0::Block::encode(padded.data());
}

void store_byte_key(const HeadLayout& head, const float* key, size_t slot, std::byte* page) {
  auto* blocks = reinterpret_cast<KeyBlock*>(page + slot / kTileRows * head.key_tile_bytes);
  for (size_t block = 0; block < head.blocks; ++block) {
    const auto [scale, codes] = encode_block(head, key, block);
    // An infinite key could score minus infinity, and drop out unnoticed.
    blocks[block].scales[slot % kTileRows] = float_to_half(finite_or_nan(half_to_float(scale)));
    for (size_t at = 0; at < kCacheBlock; at += 4) {
      std::ranges::copy(std::array{codes[at], codes[at + 2], codes[at + 1], codes[at + 3]},
                        blocks[block].codes[at / 4][slot % kTileRows]);
    }
  }
}

void store_byte_value(const HeadLayout& head, const float* value, size_t slot, std::byte* page) {
  auto* scales = reinterpret_cast<uint16_t*>(page + head.value_scales_at) + slot;
  auto* tiles = reinterpret_cast<int8_t*>(page + head.values_at) + slot * kTileRows;
  for (size_t block = 0; block < head.blocks; ++block) {
    const auto [scale, codes] = encode_block(head, value, block);
    scales[block * kPageTokens] = scale;
    for (size_t at = block * kCacheBlock; at < std::min((block + 1) * kCacheBlock, head.padded_dim); at += kTileRows) {
      std::copy_n(&codes[at % kCacheBlock], kTileRows, tiles + at * kPageTokens);
    }
  }
}

}  // namespace

HeadLayout head_layout(const AttentionState& state) {
  const bool byte_keys = state.key_format == WeightFormat::Q8_0;
  const bool byte_values = state.value_format == WeightFormat::Q8_0;
  const size_t padded_dim = round_up(state.head_dim, kTileRows);
  const size_t blocks = ceil_div(state.head_dim, kCacheBlock);
  const size_t key_tile_bytes = byte_keys ? blocks * sizeof(KeyBlock) : kTileRows * state.head_dim * sizeof(uint16_t);
  const size_t value_scales_at = kPageTokens / kTileRows * key_tile_bytes;
  const size_t values_at = value_scales_at + (byte_values ? blocks * kPageTokens * sizeof(uint16_t) : 0);
  return {.byte_keys = byte_keys,
          .byte_values = byte_values,
          .head_dim = state.head_dim,
          .padded_dim = padded_dim,
          .blocks = blocks,
          .key_tile_bytes = key_tile_bytes,
          .value_scales_at = value_scales_at,
          .values_at = values_at,
          .bytes = values_at + kPageTokens * padded_dim * (byte_values ? 1 : sizeof(uint16_t)),
          .query_floats = byte_keys ? blocks * kCacheBlock / 2 + 1 : state.head_dim,
          .partial_floats = padded_dim + kTileRows};
}

void store_position(const Kernels& kernels, const HeadLayout& head, const float* key, const float* value, size_t slot,
                    std::byte* page) {
  (head.byte_keys ? store_byte_key : kernels.store_half_key)(head, key, slot, page);
  (head.byte_values ? store_byte_value : kernels.store_half_value)(head, value, slot, page);
}

ScratchSize scratch_size(const Graph& graph, const StepLimits& /*limits*/, const ops::RopeStore& op) {
  Carver carver;
  carver.take<float>(3 * graph.states[op.state].head_dim);  // a key, a value, and gains of 1
  return {.thread_bytes = carver.bytes()};
}

void run(Workspace& work, const Batch& batch, const ops::RopeStore& op) {
  const RowSet rows = work.graph.values[op.q].rows;
  const Kernels& kernels = *work.routine(OpKind::kRopeStore, batch.count(rows)).kernels;
  const AttentionState& state = work.graph.states[op.state];
  const HeadLayout head = head_layout(state);
  const size_t pairs = work.graph.ropes[op.rope].frequencies.size();

  work.threads.for_each(batch.count(rows), [&](size_t row, size_t thread) {
    const size_t position = batch.row(rows, row).position;
    const float* turns = work.turns.at(op.rope, batch.index(rows, row), position);
    const auto norm_and_turn = [&](const float* in, const std::optional<Norm>& norm, float* out) {
      if (work.normed(kernels, norm, in, head.head_dim, out) != out) std::copy_n(in, head.head_dim, out);
      kernels.turn(out, turns, pairs);
    };

    for (size_t at = 0; at < work.width(op.q); at += head.head_dim) {
      norm_and_turn(work.memory.row(op.q, row) + at, op.q_norm, work.memory.row(op.out, row) + at);
    }
    if (!op.k) return;
    auto* key = work.thread_scratch(thread).take<float>(3 * head.head_dim);
    float* normed_value = key + head.head_dim;
    float* ones = normed_value + head.head_dim;
    if (op.norms_values) std::fill_n(ones, head.head_dim, 1.0F);
    std::byte* page = work.memory.page(op.state, *batch.rows[row].sequence, position);
    for (size_t kv_head = 0; kv_head < state.kv_heads; ++kv_head) {
      const size_t at = kv_head * head.head_dim;
      norm_and_turn(work.memory.row(*op.k, row) + at, op.k_norm, key);
      const float* value = work.memory.row(*op.v, row) + at;
      if (op.norms_values) kernels.rms_norm(value, ones, op.k_norm->epsilon, head.head_dim, normed_value);
      store_position(kernels, head, key, op.norms_values ? normed_value : value, position % kPageTokens,
                     page + kv_head * head.bytes);
    }
  });
}

}  // namespace tovrin::cpu
