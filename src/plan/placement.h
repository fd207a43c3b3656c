// Which ops a GPU leaves to the host.
#pragma once

#include <span>
#include <vector>

#include "backends/backend.h"

namespace tovrin {

// For each op, whether the host runs it.
using Placement = std::vector<bool>;

// Placements that ask less and less of the GPU. The first gives up only what it cannot run with these kernels, and
// what lies before the last `layers` layers. Then go the embedding table, each layer's experts, and each whole layer.
std::vector<Placement> list_placements(const Graph& graph, const Backend& gpu, std::span<const Kernel> kernels,
                                       size_t layers);

}  // namespace tovrin
