// The layouts are in shaders/parts/cache.glsl and, as DeltaArguments, in shaders/interface.h.
#include "backends/gpu/state_port.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/arithmetic.h"
#include "quant/q8_0.h"

namespace tovrin::gpu {
namespace {

// A slice of a head's key or value at one position.
struct CachedSlice {
  std::byte* codes;
  std::byte* step;  // null in fp16

  void read(std::span<float> to) const {
    float scale = 0;
    if (step != nullptr) std::memcpy(&scale, step, sizeof scale);
    for (size_t i = 0; i < to.size(); ++i) {
      to[i] = step != nullptr ? scale * static_cast<float>(reinterpret_cast<const int8_t*>(codes)[i])
                              : half_to_float(reinterpret_cast<const uint16_t*>(codes)[i]);
    }
  }

  void write(std::span<const float> from) const {
    std::array<float, kSliceColumns> padded{};
    std::ranges::copy(from, padded.begin());
    if (step == nullptr) {
      std::ranges::transform(padded, reinterpret_cast<uint16_t*>(codes), float_to_half);
      return;
    }
    const q8_0::Block block = q8_0::Block::encode(padded.data());
    const float scale = half_to_float(block.scale);
    std::memcpy(codes, block.codes.data(), kSliceColumns);
    std::memcpy(step, &scale, sizeof scale);
  }
};

template <typename Float>
void walk_page(const AttentionState& state, std::byte* own, std::span<Float> page, const auto& visit) {
  const size_t slices = ceil_div(state.head_dim, kSliceColumns);
  for (size_t part = 0; part < 2 * state.kv_heads; ++part) {
    const bool in_bytes = (part % 2 == 0 ? state.key_format : state.value_format) == WeightFormat::Q8_0;
    const size_t slice_bytes = in_bytes ? kSliceColumns : 2 * kSliceColumns;
    std::byte* const steps = own + kPagePositions * slices * slice_bytes;
    for (size_t i = 0; i < page.size() / position_floats(state) * slices; ++i) {
      const size_t column = i % slices * kSliceColumns;
      visit(CachedSlice{own + i * slice_bytes, in_bytes ? steps + 4 * i : nullptr},
            page.subspan(i / slices * position_floats(state) + part * state.head_dim + column,
                         std::min<size_t>(kSliceColumns, state.head_dim - column)));
    }
    own = steps + (in_bytes ? 4 * slices * kPagePositions : 0);
  }
}

// Calls `visit(place in the GPU's slot, place in the port's, count)` for each run of floats.
void walk_slot(const DeltaNetSettings& state, const auto& visit) {
  for (size_t column = 0; column < state.value_heads * state.value_dim; ++column)
    visit(column * round_up(state.key_dim, 4), column * state.key_dim, state.key_dim);
  visit(history_at(state), matrix_floats(state), slot_floats(state) - matrix_floats(state));
}

}  // namespace

GpuStatePort::GpuStatePort(const Graph& graph, const DeviceMemory& memory, Device& device)
    : graph_(graph), memory_(memory), device_(device) {
  size_t words = 0;
  for (const AttentionState& state : graph.states) words = std::max(words, page_words(state));
  for (const DeltaNetSettings& state : graph.recurrent_states) words = std::max(words, slot_words(state));
  staging_ = device.allocate(4 * words, Memory::kHost);
}

void GpuStatePort::read_page(StateId id, const Sequence& sequence, size_t first, std::span<float> page) {
  const AttentionState& state = graph_.states[id];
  const uint64_t bytes = 4 * page_words(state);
  device_.fetch(*memory_.pages[id], sequence.page_at(state.pool, first) * bytes, *staging_, bytes);
  walk_page(state, staging_->mapped(), page, [](CachedSlice slice, std::span<float> to) { slice.read(to); });
}

void GpuStatePort::write_page(StateId id, const Sequence& sequence, size_t first, std::span<const float> page) {
  const AttentionState& state = graph_.states[id];
  const uint64_t bytes = 4 * page_words(state);
  walk_page(state, staging_->mapped(), page, [](CachedSlice slice, std::span<const float> from) { slice.write(from); });
  device_.copy(*staging_, *memory_.pages[id], sequence.page_at(state.pool, first) * bytes, bytes);
}

void GpuStatePort::read_slot(RecurrentId id, const Sequence& sequence, std::span<float> slot) {
  const DeltaNetSettings& state = graph_.recurrent_states[id];
  const uint64_t bytes = 4 * slot_words(state);
  device_.fetch(*memory_.slots[id], sequence.start_slot().value() * bytes, *staging_, bytes);
  walk_slot(state, [&](size_t from, size_t to, size_t count) {
    std::memcpy(slot.data() + to, staging_->mapped() + 4 * from, 4 * count);
  });
}

void GpuStatePort::write_slot(RecurrentId id, const Sequence& sequence, std::span<const float> slot) {
  const DeltaNetSettings& state = graph_.recurrent_states[id];
  const uint64_t bytes = 4 * slot_words(state);
  std::memset(staging_->mapped(), 0, bytes);
  walk_slot(state, [&](size_t to, size_t from, size_t count) {
    std::memcpy(staging_->mapped() + 4 * to, slot.data() + from, 4 * count);
  });
  device_.copy(*staging_, *memory_.slots[id], sequence.start_slot().value() * bytes, bytes);
}

}  // namespace tovrin::gpu
