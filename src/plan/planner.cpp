#include "plan/planner.h"

#include <algorithm>
#include <utility>

#include "backends/device_records.h"
#include "base/arithmetic.h"
#include "base/string_utils.h"
#include "formats/model_limits.h"
#include "graph/subgraph.h"
#include "plan/kernel_choice.h"
#include "plan/memory_plan.h"

namespace tovrin {
namespace {

constexpr size_t kLeastAdvisedContext = 256;
constexpr size_t kSmallBatch = 64;
constexpr size_t kLeastCutOutputs = 16;
constexpr uint64_t kMostExtraSnapshotBytes = uint64_t{768} << 20;
constexpr size_t kMostDefaultSnapshots = 16;

void check_range(std::string_view what, size_t value, size_t most) {
  if (value < 1 || value > most) fail("{} is {}, but must be from 1 to {}", what, value, most);
}

// The largest context up to `limits.context` that fits, in whole steps of `least`; 0 if there is none.
size_t largest_context(const Target& target, StepLimits limits, size_t least) {
  const size_t most = limits.context;
  const auto context_at = [&](size_t steps) { return std::min(steps * least, most); };
  size_t fitting = 0;
  for (size_t too_many = ceil_div(most, least) + 1; fitting + 1 < too_many;) {
    const size_t steps = (fitting + too_many) / 2;
    limits.context = context_at(steps);
    (plan_memory(target, limits).fits() ? fitting : too_many) = steps;
  }
  return context_at(fitting);
}

// With the least context and snapshots that we would choose, where none were asked for.
StepLimits least_limits(const PlanRequest& request) {
  StepLimits limits = request.limits;
  if (limits.context == 0) limits.context = std::min(request.trained_context, kLeastDefaultContext);
  if (limits.snapshots == 0) limits.snapshots = Sequence::kDefaultSnapshots;
  check_range("the batch", limits.batch, kMaxBatch);
  check_range("the number of outputs", limits.outputs, kMaxBatch);
  check_range("the number of sequences", limits.sequences, kMaxSequences);
  check_range("the context", limits.context, kMaxContext);
  check_range("the number of snapshots", limits.snapshots, kMaxSnapshots);
  return limits;
}

// Gives spare memory to the context and snapshots that were not asked for. Mapped experts need that memory too, and
// keep most of it.
Plan plan_with_defaults(const Target& target, const PlanRequest& request) {
  StepLimits limits = least_limits(request);
  Plan least = plan_memory(target, limits);
  if (!least.fits()) return least;

  const uint64_t free = least.spare_bytes();
  const uint64_t spare = (free - std::min(free, request.kept_bytes)) / (least.memory.mapped_bytes > 0 ? 4 : 1);
  if (request.limits.snapshots == 0) {
    const uint64_t each = std::max<uint64_t>(limits.sequences * snapshot_bytes(target.graph, target.backend), 1);
    StepLimits more = limits;
    more.snapshots =
        std::min<size_t>(limits.snapshots + std::min(spare / 4, kMostExtraSnapshotBytes) / each, kMostDefaultSnapshots);
    if (plan_memory(target, more).fits()) limits = more;
  }
  if (request.limits.context == 0) {
    Target share = target;
    share.device.memory_bytes = least.memory.total_bytes() + spare;
    const size_t step = std::exchange(limits.context, std::min(request.trained_context, kMaxContext));
    limits.context = std::max(step, largest_context(share, limits, step));
  }
  return plan_memory(target, limits);
}

Target target_for(const Graph& graph, const Backend& backend, const PlanRequest& request) {
  Target target{graph, backend, backend.profile()};
  target.device.memory_bytes = request.memory_bytes.value_or(target.device.memory_bytes);
  return target;
}

std::vector<Kernel> usable_kernels(const Backend& backend, const PlanRequest& request) {
  std::vector<Kernel> kernels;
  std::ranges::copy_if(backend.kernels(), std::back_inserter(kernels), [&](const Kernel& kernel) {
    const bool has_failed = backend.records() != nullptr && backend.records()->has_failed(kernel.name);
    return (kernel.needs & ~backend.profile().features) == 0 && !has_failed &&
           !request.barred_kernels.contains(kernel.id);
  });
  return kernels;
}

// Logits are the widest values, so their rows go first.
void fit_step_to_a_buffer(const Target& target, PlanRequest& request) {
  for (StepLimits& limits = request.limits; limits.batch > 1;) {
    const MemoryPlan memory = plan_memory(target, least_limits(request)).memory;
    if (memory.arena_bytes + memory.scratch_bytes <= target.device.gpu->buffer_bytes) return;
    (limits.outputs > kLeastCutOutputs ? limits.outputs : limits.batch) /= 2;
  }
}

}  // namespace

Plan make_plan(const Graph& graph, const Backend& backend, const PlanRequest& request) {
  Target target = target_for(graph, backend, request);
  Plan plan = plan_with_defaults(target, request);
  if (!plan.fits() && request.source && backend.can_map_experts()) {
    const size_t resident_context = largest_context(target, plan.limits, kLeastAdvisedContext);
    target.experts = Experts::kMapped;
    plan = plan_with_defaults(target, request);
    if (plan.memory.mapped_bytes > 0) {
      plan.pack = {request.pack_folder / pack_file_name(*request.source, graph.matrices), *request.source,
                   resident_context};
    }
  }
  plan.kernels = choose_kernels(graph, usable_kernels(backend, request), target.device.features, plan.limits);
  return plan;
}

std::optional<Plan> make_gpu_plan(const Graph& graph, const Backend& gpu, const Backend& host,
                                  const PlanRequest& request) {
  Target target = target_for(graph, gpu, request);
  PlanRequest fitted = request;
  if (request.may_cut_steps) fit_step_to_a_buffer(target, fitted);
  uint64_t host_bytes = host.profile().memory_bytes;
  if (target.device.gpu->kind != GpuKind::kDiscrete) host_bytes = request.memory_bytes.value_or(host_bytes);
  const std::vector<Kernel> kernels = usable_kernels(gpu, request);
  for (const Placement& placement : list_placements(graph, gpu, kernels, request.gpu_layers)) {
    if (std::ranges::count(placement, true) > 0) {
      target.split = {placement, subgraph(graph, placement, false), subgraph(graph, placement, true), &host,
                      host_bytes};
    }
    Plan plan = plan_with_defaults(target, fitted);
    if (!plan.fits()) continue;
    plan.kernels = choose_kernels(target.device_graph(), kernels, target.device.features, plan.limits);
    if (target.split)
      plan.host->kernels =
          choose_kernels(target.split->host_graph, host.kernels(), host.profile().features, plan.limits);
    return plan;
  }
  return std::nullopt;
}

std::optional<Plan> make_relay_plan(const Graph& graph, const Backend& gpu, const Backend& host, PlanRequest request) {
  const bool shares_memory = gpu.profile().gpu->kind != GpuKind::kDiscrete;
  const uint64_t both_bytes = request.memory_bytes.value_or(host.profile().memory_bytes);
  if (shares_memory) request.memory_bytes = std::min(both_bytes / 2, gpu.profile().memory_bytes);
  std::optional<Plan> plan = make_gpu_plan(graph, gpu, host, request);
  if (!plan || plan->host) return std::nullopt;
  const uint64_t host_bytes = shares_memory ? both_bytes - plan->memory.total_bytes() : host.profile().memory_bytes;
  plan->relay = std::make_shared<Plan>(make_plan(graph, host, {.limits = plan->limits, .memory_bytes = host_bytes}));
  return plan->relay->fits() ? plan : std::nullopt;
}

Plan plan_probe(const Graph& graph, const Backend& backend, const StepLimits& limits, std::span<const Kernel> kernels) {
  Plan plan = plan_memory({graph, backend, backend.profile()}, limits);
  plan.kernels = choose_kernels(graph, kernels, plan.device.features, plan.limits);
  return plan;
}

std::string explain_shortfall(const Graph& graph, const Backend& backend, const Plan& plan) {
  const MemoryPlan& memory = plan.memory;
  const Target target{graph, backend, plan.device, plan.pack ? Experts::kMapped : Experts::kResident};
  const std::string figures = fmt::format(
      "{}the model needs {} of memory ({} of weights, {} for a context of {}, {} to work in), but {} is available",
      plan.pack ? fmt::format("even with {} of experts left on disk, ", format_bytes(memory.mapped_bytes)) : "",
      format_bytes(memory.total_bytes()), format_bytes(memory.weight_bytes), format_bytes(memory.state_bytes),
      plan.limits.context, format_bytes(memory.arena_bytes + memory.scratch_bytes + memory.paging_bytes),
      format_bytes(plan.device.memory_bytes));

  StepLimits small_batch = plan.limits;
  small_batch.batch = std::min(small_batch.batch, kSmallBatch);
  StepLimits one_snapshot = small_batch;
  one_snapshot.snapshots = 1;
  const std::string batch_flag = fmt::format(" -b {}", small_batch.batch);
  const std::pair<StepLimits, std::string> savings[] = {
      {plan.limits, ""}, {small_batch, batch_flag}, {one_snapshot, batch_flag + " --snapshots 1"}};
  for (const auto& [limits, flags] : savings) {
    if (const size_t context = largest_context(target, limits, kLeastAdvisedContext)) {
      return fmt::format("{}. It fits with -c {}{}", figures, context, flags);
    }
  }
  const bool has_float_weights =
      std::ranges::all_of(graph.matrices, [](const Tensor& matrix) { return format_info(matrix.format).is_float(); });
  return fmt::format("{}. Close other programs, or use {}", figures,
                     has_float_weights ? "--quantize Q4_0 or a smaller model" : "a smaller model or quantisation");
}

}  // namespace tovrin
