#pragma once

#include <span>

#include "backends/plan.h"
#include "graph/graph.h"

namespace tovrin {

// For every op of the graph, format of its matrices and number of rows, the first row of `table` that the features
// allow. The choices keep the order of `table`.
KernelChoices choose_kernels(const Graph& graph, std::span<const Kernel> table, Features features,
                             const StepLimits& limits);

}  // namespace tovrin
