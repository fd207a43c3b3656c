// A sequence's state in a form that any device can take, so that two can take turns with it.
#pragma once

#include <span>

#include "graph/graph.h"
#include "state/sequence.h"

namespace tovrin {

// A page is [position][kv head][key, value][head_dim], for as many positions from its start as the span holds.
inline size_t position_floats(const AttentionState& state) { return 2 * state.kv_heads * state.head_dim; }

// A slot is S as [value head][value_dim][key_dim], and then the last inputs as [taps - 1][channel], oldest first.
inline size_t matrix_floats(const DeltaNetSettings& state) {
  return state.value_heads * state.value_dim * state.key_dim;
}
inline size_t slot_floats(const DeltaNetSettings& state) {
  return matrix_floats(state) + (state.taps - 1) * state.channels();
}

class StatePort {
 public:
  virtual ~StatePort() = default;

  // `first` is the page's first position. Values that came from a cache of the same format lose nothing.
  virtual void read_page(StateId state, const Sequence& sequence, size_t first, std::span<float> page) = 0;
  virtual void write_page(StateId state, const Sequence& sequence, size_t first, std::span<const float> page) = 0;

  // The slot that the sequence's step starts from. There must be one.
  virtual void read_slot(RecurrentId state, const Sequence& sequence, std::span<float> slot) = 0;
  virtual void write_slot(RecurrentId state, const Sequence& sequence, std::span<const float> slot) = 0;
};

}  // namespace tovrin
