#pragma once

#include <vector>

#include "graph/graph.h"

namespace tovrin {

// The ops whose mark is `wanted`, with only the weights and states that they use. Values keep their ids.
Graph subgraph(const Graph& graph, const std::vector<bool>& marks, bool wanted);

}  // namespace tovrin
