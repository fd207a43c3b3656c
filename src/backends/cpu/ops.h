// Each op, as tasks for the threads. Only ops with rows to work on are run.
#pragma once

#include <cmath>

#include "backends/cpu/workspace.h"

namespace tovrin::cpu {

void run(Workspace& work, const Batch& batch, const ops::Embed& op);
void run(Workspace& work, const Batch& batch, const ops::Linear& op);
void run(Workspace& work, const Batch& batch, const ops::GatedLinear& op);
void run(Workspace& work, const Batch& batch, const ops::RopeStore& op);
void run(Workspace& work, const Batch& batch, const ops::Attention& op);
void run(Workspace& work, const Batch& batch, const ops::SelectRows& op);
void run(Workspace& work, const Batch& batch, const ops::Softcap& op);
void run(Workspace& work, const Batch& batch, const ops::Route& op);
void run(Workspace& work, const Batch& batch, const ops::Experts& op);
void run(Workspace& work, const Batch& batch, const ops::DeltaNet& op);
void run(Workspace& work, const Batch& batch, const ops::Mix& op);
void run(Workspace& work, const Batch& batch, const ops::LayerNorm& op);
void run(Workspace& work, const Batch& batch, const ops::Activate& op);
void run(Workspace& work, const Batch& batch, const ops::Pool& op);

// Those that are not named here need none.
ScratchSize scratch_size(const Graph& /*graph*/, const StepLimits& /*limits*/, const auto& /*op*/) { return {}; }
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Activate& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Linear& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::GatedLinear& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::RopeStore& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Attention& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Route& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Experts& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::DeltaNet& op);
ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Mix& op);

HeadLayout head_layout(const AttentionState& state);
DeltaLayout delta_layout(const DeltaNetSettings& state);

// `page` is one head's part.
void store_position(const Kernels& kernels, const HeadLayout& head, const float* key, const float* value, size_t slot,
                    std::byte* page);

// With fewer tasks than this for each thread, an op cuts its work finer.
inline constexpr size_t kLeastTasksAThread = 4;

// For steps that would turn infinity into something that looks like an answer.
inline float finite_or_nan(float x) { return std::isfinite(x) ? x : NAN; }
inline float sigmoid(float x) { return 1 / (1 + std::exp(-finite_or_nan(x))); }

}  // namespace tovrin::cpu
