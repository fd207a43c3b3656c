#pragma once

#include <optional>
#include <string>

#include "backends/cpu/kernels.h"
#include "graph/graph.h"

namespace tovrin::cpu {

// Compares the kernels that `graph` would use with the portable ones, in a few milliseconds. If one is wrong, describes
// it: "Q4_K multiply_few gave 1.5 instead of 2.25".
std::optional<std::string> find_wrong_kernel(const Kernels& kernels, const Graph& graph);

}  // namespace tovrin::cpu
