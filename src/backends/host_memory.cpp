#include "backends/host_memory.h"

#include <algorithm>

#include "backends/backend.h"
#include "base/machine.h"

namespace tovrin {

uint64_t host_memory_budget() {
  const uint64_t available = available_memory_bytes();
  return available - std::min(available / 4, (uint64_t{64} << 20) + available / 64);
}

HostMemory::HostMemory(const Graph& graph, const Plan& plan, const Backend& backend)
    : graph_(graph), plan_(plan), arena_(plan.memory.arena_bytes), pools_(plan.pools.size()) {
  for (const Tensor& vector : graph.vectors) vectors_.push_back(read_floats(vector));
  for (const AttentionState& state : graph.states) {
    state_offsets_.push_back(pools_[state.pool].page_bytes);
    pools_[state.pool].page_bytes += backend.page_bytes(state);
  }
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    pools_[pool].pages = PageBuffer(pools_[pool].page_bytes * plan.pools[pool].pages);
  }
  for (const DeltaNetSettings& state : graph.recurrent_states) {
    recurrent_offsets_.push_back(slots_.page_bytes);
    slots_.page_bytes += backend.slot_bytes(state);
  }
  slots_.pages = PageBuffer(slots_.page_bytes * plan.slots);
}

std::byte* HostMemory::page(StateId state, const Sequence& sequence, size_t position) const {
  const size_t pool = graph_.states[state].pool;
  const size_t offset = sequence.page_at(pool, position) * pools_[pool].page_bytes + state_offsets_[state];
  return pools_[pool].pages.data() + offset;
}

float* HostMemory::slot(RecurrentId state, std::optional<SlotId> id) const {
  if (!id) return nullptr;
  return reinterpret_cast<float*>(slots_.pages.data() + *id * slots_.page_bytes + recurrent_offsets_[state]);
}

}  // namespace tovrin
