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
// inputs, the logits last to the end, and a value that no op writes is there from the start. A place stays taken for
// `linger` more ops, so that a device may run neighbouring ops together.
ArenaLayout lay_out_arena(const Graph& graph, const StepLimits& limits, size_t linger = 0);

}  // namespace tovrin
