#include "plan/planner.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/string_utils.h"
#include "formats/model_limits.h"
#include "plan/arena.h"
#include "plan/kernel_choice.h"

namespace tovrin {
namespace {

// A context that we choose is never smaller than this: a model that only fits below it is refused, with advice.
constexpr size_t kLeastDefaultContext = 4096;
constexpr size_t kLeastAdvisedContext = 256;
constexpr size_t kSmallBatch = 64;
constexpr uint64_t kMostExtraSnapshotBytes = uint64_t{768} << 20;
constexpr size_t kMostDefaultSnapshots = 16;

void check_range(std::string_view what, size_t value, size_t most) {
  if (value < 1 || value > most) fail("{} is {}, but must be from 1 to {}", what, value, most);
}

uint64_t slot_bytes(const Graph& graph, const Backend& backend) {
  uint64_t bytes = 0;
  for (const DeltaNetSettings& state : graph.recurrent_states) bytes += backend.slot_bytes(state);
  return bytes;
}

// A snapshot holds on to a slot and to the pages of each window.
uint64_t snapshot_bytes(const Graph& graph, const Backend& backend) {
  uint64_t bytes = slot_bytes(graph, backend);
  for (const AttentionState& state : graph.states) {
    bytes += backend.page_bytes(state) * ceil_div(std::min(graph.windows[state.pool], kMaxContext), kPageTokens);
  }
  return bytes;
}

enum class Experts { kResident, kMapped };

void map_experts(const Graph& graph, const Backend& backend, Plan& plan) {
  for (const Op& op : graph.ops) {
    const auto* experts = std::get_if<ops::Experts>(&op.action);
    if (experts == nullptr || graph.matrices[experts->gate].experts == 1) continue;
    uint64_t bytes = 0;
    for (const MatrixId matrix : op.matrices()) bytes += backend.matrix_bytes(graph.matrices[matrix]);
    const size_t count = graph.matrices[experts->gate].experts;
    const Value& choices = graph.values[experts->choices];
    const size_t most_chosen = std::min(count, plan.limits.rows(choices.rows) * choices.width / 2);
    plan.memory.mapped_bytes += bytes;
    plan.memory.paging_bytes = std::max(plan.memory.paging_bytes, bytes / count * most_chosen);
  }
  plan.memory.weight_bytes -= plan.memory.mapped_bytes;
}

// Everything but the kernels and the pack.
Plan plan_memory(const Graph& graph, const Backend& backend, const DeviceProfile& device, StepLimits limits,
                 Experts experts) {
  limits.batch = std::min(limits.batch, limits.context * limits.sequences);
  limits.outputs = std::min(limits.outputs, limits.batch);
  Plan plan{.device = device, .limits = limits};

  for (const Tensor& matrix : graph.matrices) plan.memory.weight_bytes += backend.matrix_bytes(matrix);
  for (const Tensor& vector : graph.vectors) plan.memory.weight_bytes += vector.rows * vector.columns * sizeof(float);
  if (experts == Experts::kMapped) map_experts(graph, backend, plan);

  for (const size_t window : graph.windows) {
    const size_t pages = Sequence::most_pages(window, limits.context, limits.batch, limits.snapshots);
    plan.pools.push_back({window, pages * limits.sequences});
  }
  for (const AttentionState& state : graph.states) {
    const uint64_t bytes = checked_multiply(backend.page_bytes(state), plan.pools[state.pool].pages);
    plan.memory.state_bytes = checked_add(plan.memory.state_bytes, bytes);
  }
  if (!graph.recurrent_states.empty()) plan.slots = Sequence::most_slots(limits.snapshots) * limits.sequences;
  plan.memory.state_bytes =
      checked_add(plan.memory.state_bytes, checked_multiply(slot_bytes(graph, backend), plan.slots));

  ArenaLayout arena = lay_out_arena(graph, limits);
  plan.value_offsets = std::move(arena.offsets);
  plan.memory.arena_bytes = arena.bytes;
  plan.memory.scratch_bytes = backend.scratch_bytes(graph, limits);
  return plan;
}

// The largest context up to `limits.context` that fits, in whole steps of `least`; 0 if there is none.
size_t largest_context(const Graph& graph, const Backend& backend, const DeviceProfile& device, StepLimits limits,
                       Experts experts, size_t least) {
  const size_t most = limits.context;
  const auto context_at = [&](size_t steps) { return std::min(steps * least, most); };
  size_t fitting = 0;
  for (size_t too_many = ceil_div(most, least) + 1; fitting + 1 < too_many;) {
    const size_t steps = (fitting + too_many) / 2;
    limits.context = context_at(steps);
    (plan_memory(graph, backend, device, limits, experts).fits() ? fitting : too_many) = steps;
  }
  return context_at(fitting);
}

// Starts from the least context and snapshots that we would choose, and gives spare memory to those that were not asked
// for. Mapped experts need that memory too, and keep most of it.
Plan plan_with_defaults(const Graph& graph, const Backend& backend, const DeviceProfile& device,
                        const PlanRequest& request, Experts experts) {
  const size_t trained_context = std::min(request.trained_context, kMaxContext);
  StepLimits limits = request.limits;
  if (request.limits.context == 0) limits.context = std::min(trained_context, kLeastDefaultContext);
  if (request.limits.snapshots == 0) limits.snapshots = Sequence::kDefaultSnapshots;
  check_range("the context", limits.context, kMaxContext);
  check_range("the number of snapshots", limits.snapshots, kMaxSnapshots);
  Plan least = plan_memory(graph, backend, device, limits, experts);
  if (!least.fits()) return least;

  const uint64_t spare = (device.memory_bytes - least.memory.total_bytes()) / (least.memory.mapped_bytes > 0 ? 4 : 1);
  if (request.limits.snapshots == 0) {
    const uint64_t each = std::max<uint64_t>(limits.sequences * snapshot_bytes(graph, backend), 1);
    limits.snapshots += std::min(spare / 4, kMostExtraSnapshotBytes) / each;
    limits.snapshots = std::min(limits.snapshots, kMostDefaultSnapshots);
  }
  if (request.limits.context == 0) {
    DeviceProfile share = device;
    share.memory_bytes = least.memory.total_bytes() + spare;
    const size_t step = std::exchange(limits.context, trained_context);
    limits.context = std::max(step, largest_context(graph, backend, share, limits, experts, step));
  }
  return plan_memory(graph, backend, device, limits, experts);
}

}  // namespace

Plan make_plan(const Graph& graph, const Backend& backend, const PlanRequest& request) {
  DeviceProfile device = backend.profile();
  device.memory_bytes = request.memory_bytes.value_or(device.memory_bytes);
  check_range("the batch", request.limits.batch, kMaxBatch);
  check_range("the number of outputs", request.limits.outputs, kMaxBatch);
  check_range("the number of sequences", request.limits.sequences, kMaxSequences);

  Plan plan = plan_with_defaults(graph, backend, device, request, Experts::kResident);
  if (!plan.fits() && request.source && backend.can_map_experts()) {
    const StepLimits limits = plan.limits;
    plan = plan_with_defaults(graph, backend, device, request, Experts::kMapped);
    if (plan.memory.mapped_bytes > 0) {
      plan.pack = {request.pack_folder / pack_file_name(*request.source, graph.matrices), *request.source,
                   largest_context(graph, backend, device, limits, Experts::kResident, kLeastAdvisedContext)};
    }
  }
  plan.kernels = choose_kernels(graph, backend.kernels(), device.features, plan.limits);
  return plan;
}

std::string explain_shortfall(const Graph& graph, const Backend& backend, const Plan& plan) {
  const MemoryPlan& memory = plan.memory;
  const Experts experts = plan.pack ? Experts::kMapped : Experts::kResident;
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
    if (const size_t context = largest_context(graph, backend, plan.device, limits, experts, kLeastAdvisedContext)) {
      return fmt::format("{}. It fits with -c {}{}", figures, context, flags);
    }
  }
  const bool has_float_weights =
      std::ranges::all_of(graph.matrices, [](const Tensor& matrix) { return format_info(matrix.format).is_float(); });
  return fmt::format("{}. Close other programs, or use {}", figures,
                     has_float_weights ? "--quantize Q4_0 or a smaller model" : "a smaller model or quantisation");
}

}  // namespace tovrin
