// The layouts are HeadLayout in kernels.h and DeltaLayout in delta_net.h.
#include "backends/cpu/state_port.h"

#include <algorithm>

#include "backends/cpu/ops.h"
#include "base/half.h"

namespace tovrin::cpu {
namespace {

float cached_key(const HeadLayout& head, const std::byte* page, size_t slot, size_t at) {
  const std::byte* tile = page + slot / kTileRows * head.key_tile_bytes;
  if (!head.byte_keys) return half_to_float(reinterpret_cast<const uint16_t*>(tile)[at * kTileRows + slot % kTileRows]);
  constexpr size_t kPlaceInQuad[] = {0, 2, 1, 3};
  const KeyBlock& block = reinterpret_cast<const KeyBlock*>(tile)[at / kCacheBlock];
  const int8_t code = block.codes[at % kCacheBlock / 4][slot % kTileRows][kPlaceInQuad[at % 4]];
  return half_to_float(block.scales[slot % kTileRows]) * static_cast<float>(code);
}

float cached_value(const HeadLayout& head, const std::byte* page, size_t slot, size_t at) {
  const size_t cell = (at / kTileRows * kPageTokens + slot) * kTileRows + at % kTileRows;
  if (!head.byte_values) return half_to_float(reinterpret_cast<const uint16_t*>(page + head.values_at)[cell]);
  const uint16_t scale =
      reinterpret_cast<const uint16_t*>(page + head.value_scales_at)[at / kCacheBlock * kPageTokens + slot];
  return half_to_float(scale) * static_cast<float>(reinterpret_cast<const int8_t*>(page + head.values_at)[cell]);
}

// Calls `cell(head's floats, row, column, place in the port's slot, place among the head's floats)` for S, and
// `input(place in the port's slot, the head's float)` for the history.
void walk_slot(const Workspace& work, RecurrentId id, const Sequence& sequence, const auto& cell, const auto& input) {
  const DeltaNetSettings& state = work.graph.recurrent_states[id];
  const DeltaLayout layout = delta_layout(state);
  const size_t strip = work.routine(OpKind::kDeltaNet, 1).kernels->delta_strip_columns;
  const size_t keys = state.key_heads * state.key_dim;
  for (size_t head = 0; head < state.value_heads; ++head) {
    float* own = work.memory.start_slot(id, sequence) + head * layout.floats;
    for (size_t column = 0; column < state.value_dim; ++column) {
      for (size_t row = 0; row < state.key_dim; ++row) {
        cell(own, row, column, (head * state.value_dim + column) * state.key_dim + row,
             (column / strip * state.key_dim + row) * strip + column % strip);
      }
    }
    for (size_t line = 0; line + 1 < state.taps; ++line) {
      const size_t first = matrix_floats(state) + line * state.channels();
      const size_t query = first + head % state.key_heads * state.key_dim;
      float* inputs = own + layout.history_at + line * layout.channels;
      for (size_t i = 0; i < state.key_dim; ++i) input(query + i, inputs[i]);
      for (size_t i = 0; i < state.key_dim; ++i) input(query + keys + i, inputs[layout.padded_keys + i]);
      for (size_t i = 0; i < state.value_dim; ++i)
        input(first + 2 * keys + head * state.value_dim + i, inputs[2 * layout.padded_keys + i]);
    }
  }
}

}  // namespace

void CpuStatePort::read_page(StateId id, const Sequence& sequence, size_t first, std::span<float> page) {
  const AttentionState& state = work_.graph.states[id];
  const HeadLayout head = head_layout(state);
  for (size_t i = 0; i < page.size() / (2 * head.head_dim); ++i) {
    const std::byte* from = work_.memory.page(id, sequence, first) + i % state.kv_heads * head.bytes;
    float* key = &page[2 * i * head.head_dim];
    for (size_t at = 0; at < head.head_dim; ++at) {
      key[at] = cached_key(head, from, i / state.kv_heads, at);
      key[head.head_dim + at] = cached_value(head, from, i / state.kv_heads, at);
    }
  }
}

void CpuStatePort::write_page(StateId id, const Sequence& sequence, size_t first, std::span<const float> page) {
  const AttentionState& state = work_.graph.states[id];
  const HeadLayout head = head_layout(state);
  const Kernels& kernels = *work_.routine(OpKind::kRopeStore, 1).kernels;
  for (size_t i = 0; i < page.size() / (2 * head.head_dim); ++i) {
    const float* key = &page[2 * i * head.head_dim];
    store_position(kernels, head, key, key + head.head_dim, i / state.kv_heads,
                   work_.memory.page(id, sequence, first) + i % state.kv_heads * head.bytes);
  }
}

void CpuStatePort::read_slot(RecurrentId id, const Sequence& sequence, std::span<float> slot) {
  const DeltaLayout layout = delta_layout(work_.graph.recurrent_states[id]);
  walk_slot(
      work_, id, sequence,
      [&](const float* own, size_t row, size_t column, size_t to, size_t from) {
        slot[to] = own[layout.scale_at] * (own[from] + own[layout.key_at + row] * own[layout.update_at + column]);
      },
      [&](size_t to, float input) { slot[to] = input; });
}

void CpuStatePort::write_slot(RecurrentId id, const Sequence& sequence, std::span<const float> slot) {
  const DeltaNetSettings& state = work_.graph.recurrent_states[id];
  const DeltaLayout layout = delta_layout(state);
  std::fill_n(work_.memory.start_slot(id, sequence), state.value_heads * layout.floats, 0.0F);
  walk_slot(
      work_, id, sequence,
      [&](float* own, size_t /*row*/, size_t /*column*/, size_t from, size_t to) {
        own[to] = slot[from];
        own[layout.scale_at] = 1;
      },
      [&](size_t from, float& input) { input = slot[from]; });
}

}  // namespace tovrin::cpu
