#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "backends/batch.h"
#include "backends/plan.h"
#include "base/memory.h"

namespace tovrin {

class Backend;

// What a plan may take: the available memory, less room for the tokenizer, page tables and other programs' drift.
uint64_t host_memory_budget();

// The arena, the state and the vectors of a graph, for back ends that run in the host's memory.
class HostMemory {
 public:
  HostMemory(const Graph& graph, const Plan& plan, const Backend& backend);

  float* row(ValueId value, size_t row) const {
    return reinterpret_cast<float*>(arena_.data() + plan_.value_offsets[value]) + row * graph_.values[value].width;
  }

  std::span<const float> read(const Batch& batch, ValueId value) const {
    return {row(value, 0), batch.count(graph_.values[value].rows) * graph_.values[value].width};
  }

  void write(ValueId value, std::span<const float> rows) const { std::ranges::copy(rows, row(value, 0)); }

  const float* vector(VectorId id) const { return vectors_[id].data(); }

  // One layer's part of the page that holds `position`. Its layout is the back end's.
  std::byte* page(StateId state, const Sequence& sequence, size_t position) const;

  // One layer's part of the slot that the sequence's step starts from, or null for zeros. Its layout is the back end's.
  float* start_slot(RecurrentId state, const Sequence& sequence) const { return slot(state, sequence.start_slot()); }

  // Where that layer's whole state must be written after the row at `position`, or null if it need not be. It is never
  // the start slot, and holds anything beforehand.
  float* slot_after(RecurrentId state, const Sequence& sequence, size_t position) const {
    return slot(state, sequence.slot_after(position));
  }

 private:
  float* slot(RecurrentId state, std::optional<SlotId> id) const;

  // A page or slot holds all of its layers together, so that committed memory grows from one end.
  struct Pool {
    size_t page_bytes = 0;
    PageBuffer pages;
  };

  const Graph& graph_;
  const Plan& plan_;
  PageBuffer arena_;
  std::vector<std::vector<float>> vectors_;
  std::vector<Pool> pools_;
  std::vector<size_t> state_offsets_;  // within a page
  Pool slots_;
  std::vector<size_t> recurrent_offsets_;  // within a slot
};

}  // namespace tovrin
