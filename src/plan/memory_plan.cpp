#include "plan/memory_plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "formats/model_limits.h"
#include "plan/arena.h"

namespace tovrin {
namespace {

// Lets attention store its own keys, and independent products overlap.
constexpr size_t kGpuLinger = 3;

uint64_t slot_bytes(const Graph& graph, const Backend& backend) {
  uint64_t bytes = 0;
  for (const DeltaNetSettings& state : graph.recurrent_states) bytes += backend.slot_bytes(state);
  return bytes;
}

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

// Fills in the memory of a plan that has its limits, pools and arena.
void add_costs(const Graph& graph, const Backend& backend, Plan& plan) {
  MemoryPlan& memory = plan.memory;
  for (const Tensor& matrix : graph.matrices) memory.weight_bytes += backend.matrix_bytes(matrix);
  for (const Tensor& vector : graph.vectors) memory.weight_bytes += vector.rows * vector.columns * sizeof(float);
  memory.scratch_bytes = backend.scratch_bytes(graph, plan.limits);
  memory.largest_buffer_bytes = memory.arena_bytes + memory.scratch_bytes;

  const auto add_state = [&](uint64_t unit_bytes, size_t units) {
    const uint64_t bytes = checked_multiply(unit_bytes, units);
    memory.state_bytes = checked_add(memory.state_bytes, bytes);
    memory.largest_buffer_bytes = std::max(memory.largest_buffer_bytes, bytes);
  };
  for (const AttentionState& state : graph.states) add_state(backend.page_bytes(state), plan.pools[state.pool].pages);
  for (const DeltaNetSettings& state : graph.recurrent_states) add_state(backend.slot_bytes(state), plan.slots);
}

}  // namespace

Plan plan_memory(const Target& target, StepLimits limits) {
  const Graph& graph = target.graph;
  limits.batch = std::min(limits.batch, limits.context * limits.sequences);
  limits.outputs = std::min(limits.outputs, limits.batch);
  Plan plan{.device = target.device, .limits = limits};
  for (const size_t window : graph.windows) {
    const size_t pages = Sequence::most_pages(window, limits.context, limits.batch, limits.snapshots);
    plan.pools.push_back({window, pages * (window == 0 && limits.contexts > 0 ? limits.contexts : limits.sequences)});
  }
  if (!graph.recurrent_states.empty()) plan.slots = Sequence::most_slots(limits.snapshots) * limits.sequences;
  ArenaLayout arena = lay_out_arena(graph, limits, target.device.gpu ? kGpuLinger : 0);
  plan.value_offsets = std::move(arena.offsets);
  plan.memory.arena_bytes = arena.bytes;

  const auto host = target.split ? std::make_shared<Plan>(plan) : nullptr;
  add_costs(target.device_graph(), target.backend, plan);
  if (target.experts == Experts::kMapped) map_experts(graph, target.backend, plan);
  if (!target.split) return plan;

  host->device = target.split->host->profile();
  host->device.memory_bytes = target.split->host_bytes;
  if (target.device.gpu && target.device.gpu->kind != GpuKind::kDiscrete) {  // Both draw on the same memory.
    host->device.memory_bytes -= std::min(host->device.memory_bytes, plan.memory.total_bytes());
  }
  add_costs(target.split->host_graph, *target.split->host, *host);
  plan.is_on_host = target.split->is_on_host;
  plan.host = host;
  return plan;
}

uint64_t snapshot_bytes(const Graph& graph, const Backend& backend) {
  uint64_t bytes = slot_bytes(graph, backend);
  for (const AttentionState& state : graph.states) {
    bytes += backend.page_bytes(state) * ceil_div(std::min(graph.windows[state.pool], kMaxContext), kPageTokens);
  }
  return bytes;
}

}  // namespace tovrin
