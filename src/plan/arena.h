#pragma once

#include <vector>

#include "backends/plan.h"
#include "graph/graph.h"

namespace tovrin {

struct ArenaLayout {
  std::vector<size_t> offsets;  // of each value, in bytes
  size_t bytes = 0;
};

// Gives each value a place from the op that writes it to the last that reads it. An op's outputs never overlap its
// inputs, and the logits last to the end.
ArenaLayout lay_out_arena(const Graph& graph, const StepLimits& limits);

}  // namespace tovrin
