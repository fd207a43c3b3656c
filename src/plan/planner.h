#pragma once

#include <optional>
#include <set>
#include <string>

#include "backends/backend.h"

namespace tovrin {

inline constexpr size_t kMaxBatch = size_t{1} << 16;
inline constexpr size_t kMaxSequences = 1024;
inline constexpr size_t kMaxSnapshots = 256;
// A context that we choose is never smaller than this: a model that only fits below it is refused, with advice.
inline constexpr size_t kLeastDefaultContext = 4096;

struct PlanRequest {
  // A context of 0 asks for the trained one, or as much of it as fits. 0 snapshots ask for a default.
  StepLimits limits;
  size_t trained_context = 0;
  std::optional<uint64_t> memory_bytes;  // instead of the device's own figure
  std::optional<PackSource> source;      // without it, experts are never mapped
  std::filesystem::path pack_folder;
  size_t gpu_layers = SIZE_MAX;  // the most that a GPU takes, counting from the last
  bool may_cut_steps = false;
  std::set<size_t> barred_kernels;  // beside those that the device's records bar
  uint64_t kept_bytes = 0;          // that a context of our choosing leaves free, if it can
};

// The plan may not fit; see Plan::fits. Experts are mapped only if it would not fit otherwise.
Plan make_plan(const Graph& graph, const Backend& backend, const PlanRequest& request);

// Leaves to the host as little as it can. None if the two cannot hold the model, or the GPU no layer of it.
std::optional<Plan> make_gpu_plan(const Graph& graph, const Backend& gpu, const Backend& host,
                                  const PlanRequest& request);

// The whole model on both, with the CPU as the plan's relay. None if they cannot each hold it.
std::optional<Plan> make_relay_plan(const Graph& graph, const Backend& gpu, const Backend& host, PlanRequest request);

// For a few small ops: no defaults, and the first of `kernels` that can run each.
Plan plan_probe(const Graph& graph, const Backend& backend, const StepLimits& limits, std::span<const Kernel> kernels);

// For a plan that does not fit: the figures, and settings that would.
std::string explain_shortfall(const Graph& graph, const Backend& backend, const Plan& plan);

}  // namespace tovrin
