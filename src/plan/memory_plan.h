// What a graph costs on its devices, for given limits.
#pragma once

#include <optional>

#include "plan/placement.h"

namespace tovrin {

enum class Experts { kResident, kMapped };

// Where a graph would run.
struct Target {
  // The ops that a GPU shares with the host.
  struct Split {
    Placement is_on_host;
    Graph device_graph;
    Graph host_graph;
    const Backend* host = nullptr;
    uint64_t host_bytes = 0;
  };

  const Graph& graph;
  const Backend& backend;
  DeviceProfile device;
  Experts experts = Experts::kResident;
  std::optional<Split> split;

  const Graph& device_graph() const { return split ? split->device_graph : graph; }
};

// Everything but the kernels and the pack.
Plan plan_memory(const Target& target, StepLimits limits);

// What a snapshot holds on to: a slot, and the pages of each window.
uint64_t snapshot_bytes(const Graph& graph, const Backend& backend);

}  // namespace tovrin
