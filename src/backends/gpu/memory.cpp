#include "backends/gpu/memory.h"

#include <algorithm>
#include <cstring>

#include "backends/gpu/codebooks.h"
#include "base/arithmetic.h"

namespace tovrin::gpu {
namespace {

size_t largest_value_words(const Graph& graph, const StepLimits& limits) {
  size_t words = 0;
  for (const Value& value : graph.values) words = std::max(words, limits.rows(value.rows) * value.width);
  return round_up(words, 4);
}

void fill_table(const Graph& graph, const TableLayout& layout, Device& device, const Buffer& table) {
  const std::unique_ptr<Buffer> staging = device.allocate(4 * layout.step, Memory::kHost);
  std::memset(staging->mapped(), 0, 4 * layout.step);
  const auto fill = [&](size_t at, const auto& words) {
    std::memcpy(staging->mapped() + 4 * at, words.data(), 4 * words.size());
  };
  for (size_t i = 0; i < graph.vectors.size(); ++i) fill(layout.vectors[i], read_floats(graph.vectors[i]));
  for (const auto& [format, at] : layout.books) {
    if (const std::vector<uint32_t> book = make_book(format); !book.empty()) fill(at, book);
  }
  for (size_t i = 0; i < graph.ropes.size(); ++i) {
    const Rope& rope = graph.ropes[i];
    for (size_t pair = 0; pair < rope.frequencies.size(); ++pair) {
      fill(layout.ropes + 2 * (layout.first_pairs[i] + pair), std::array{rope.frequencies[pair], rope.magnitude});
    }
  }
  device.copy(*staging, table, 0, 4 * layout.step);
}

}  // namespace

size_t page_words(const AttentionState& state) {
  const auto slice_words = [](WeightFormat format) -> size_t { return format == WeightFormat::Q8_0 ? 9 : 16; };
  return state.kv_heads * kPagePositions * ceil_div(state.head_dim, kSliceColumns) *
         (slice_words(state.key_format) + slice_words(state.value_format));
}

size_t history_at(const DeltaNetSettings& state) {
  return state.value_heads * state.value_dim * round_up(state.key_dim, 4);
}

size_t slot_words(const DeltaNetSettings& state) {
  return round_up(history_at(state) + (state.taps - 1) * state.channels(), 32);
}

TableLayout::TableLayout(const Graph& graph, const StepLimits& limits) {
  const auto take = [&](size_t count) { return std::exchange(words, words + round_up(count + 1, 8)); };
  for (const Tensor& vector : graph.vectors) vectors.push_back(take(vector.rows * vector.columns));
  for (const Tensor& matrix : graph.matrices) {
    if (!books.contains(matrix.format)) books[matrix.format] = take(make_book(matrix.format).size());
  }
  for (const Rope& rope : graph.ropes)
    first_pairs.push_back(std::exchange(pair_count, pair_count + round_up(rope.frequencies.size(), 4)));
  ropes = take(2 * pair_count);
  const StepShape largest = largest_step(graph, limits);
  step = take(largest.words());
  turns = take(2 * pair_count * largest.described_rows());
}

DeviceMemory::DeviceMemory(const Graph& graph, const Plan& plan, Device& device, const Progress& progress)
    : layout(graph, plan.limits),
      table(device.allocate(4 * layout.words, Memory::kDevice)),
      work(device.allocate(plan.memory.arena_bytes + plan.memory.scratch_bytes, Memory::kDevice)),
      step(device.allocate(4 * (layout.turns - layout.step), Memory::kHost)),
      results(device.allocate(4 * (kPublishedAt + largest_value_words(graph, plan.limits)), Memory::kHost)),
      weights(graph, device, plan.device, progress) {
  for (const AttentionState& state : graph.states) {
    pages.push_back(device.allocate(4 * page_words(state) * plan.pools[state.pool].pages, Memory::kDevice));
  }
  for (const DeltaNetSettings& state : graph.recurrent_states) {
    slots.push_back(device.allocate(4 * slot_words(state) * plan.slots, Memory::kDevice));
  }
  fill_table(graph, layout, device, *table);
}

}  // namespace tovrin::gpu
