#pragma once

#include <memory>

#include "backends/backend.h"

namespace tovrin {

// For a plan that leaves some ops to the host. Both sides lay out their arenas alike, and a value crosses when an op on
// the other side first needs it.
std::unique_ptr<Executor> load_split(const Graph& graph, const Plan& plan, const Backend& device, const Backend& host,
                                     const Progress& progress);

}  // namespace tovrin
