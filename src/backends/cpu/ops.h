// Each op, as tasks for the threads. Only ops with rows to work on are run.
#pragma once

#include "backends/cpu/workspace.h"
#include "base/error.h"

namespace tovrin::cpu {

void run(Workspace& work, const Batch& batch, const ops::Embed& op);
void run(Workspace& work, const Batch& batch, const ops::Linear& op);
void run(Workspace& work, const Batch& batch, const ops::GatedLinear& op);
void run(Workspace& work, const Batch& batch, const ops::RopeStore& op);
void run(Workspace& work, const Batch& batch, const ops::Attention& op);
void run(Workspace& work, const Batch& batch, const ops::SelectRows& op);
void run(Workspace& work, const Batch& batch, const ops::Softcap& op);

ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Embed& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Linear& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::GatedLinear& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::RopeStore& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Attention& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::SelectRows& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Softcap& op);

HeadLayout head_layout(size_t head_dim);

// With fewer tasks than this for each thread, an op cuts its work finer.
inline constexpr size_t kLeastTasksAThread = 4;

// Ops with no rows in the kernel table, which the planner refuses.
template <typename Action>
void run(Workspace& /*work*/, const Batch& /*batch*/, const Action& /*op*/) {
  fail("the CPU has no kernel for this op");
}

template <typename Action>
ScratchSize scratch_size(const Graph& /*graph*/, const StepLimits& /*limits*/, const Action& /*op*/) {
  return {};
}

}  // namespace tovrin::cpu
