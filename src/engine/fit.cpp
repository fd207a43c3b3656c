#include "engine/fit.h"

#include "models/models.h"
#include "state/sequence.h"

namespace tovrin {

FitJudge::FitJudge(const ModelOptions& options)
    : backend_(
          open_backend({.device = options.device, .notify = options.notify, .device_profile = options.device_profile})),
      host_(backend_->profile().gpu ? open_backend({.device = "cpu"}) : nullptr),
      request_{.limits = {options.context > 0 ? options.context : kLeastDefaultContext, options.batch, options.outputs,
                          options.sequences, Sequence::kDefaultSnapshots},
               .memory_bytes = options.memory_bytes,
               .source = PackSource{},  // lets experts stay on disk
               .may_cut_steps = true} {}

Fit FitJudge::judge(const Checkpoint& checkpoint) const {
  const Graph graph = record_graph(checkpoint);
  if (const std::optional<Plan> plan = host_ ? make_gpu_plan(graph, *backend_, *host_, request_) : std::nullopt) {
    const uint64_t bytes = plan->memory.total_bytes() + (plan->host ? plan->host->memory.total_bytes() : 0);
    return {plan->host ? Fit::Place::kGpuAndCpu : Fit::Place::kGpu, bytes, bytes};
  }
  const Plan plan = make_plan(graph, host_ ? *host_ : *backend_, request_);
  const MemoryPlan& memory = plan.memory;
  const Fit::Place place = plan.pack ? Fit::Place::kExpertsOnDisk : Fit::Place::kCpu;
  return {plan.fits() ? place : Fit::Place::kNowhere, memory.total_bytes() - memory.paging_bytes + memory.mapped_bytes,
          memory.total_bytes()};
}

DeviceProfile FitJudge::device() const {
  DeviceProfile device = backend_->profile();
  device.memory_bytes = request_.memory_bytes.value_or(device.memory_bytes);
  return device;
}

}  // namespace tovrin
