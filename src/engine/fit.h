// Whether models would fit this machine, by the planner's own rules.
#pragma once

#include <cstdint>
#include <memory>

#include "engine/planned_model.h"

namespace tovrin {

struct Fit {
  enum class Place : uint8_t { kGpu, kGpuAndCpu, kCpu, kExpertsOnDisk, kNowhere };

  Place place = Place::kNowhere;
  uint64_t memory_bytes = 0;        // for all the weights, the state of a full context, and room to work
  uint64_t least_memory_bytes = 0;  // the same, less the experts that the plan leaves on disk
};

// Opens the devices once, for any number of models.
class FitJudge {
 public:
  // Heeds the options' device, profile, memory and context. By default, that is the least that the planner would
  // choose.
  explicit FitJudge(const ModelOptions& options);

  // Reads no weights, so an outline will do.
  Fit judge(const Checkpoint& checkpoint) const;

  DeviceProfile device() const;  // with the memory that is planned for
  size_t context() const { return request_.limits.context; }

 private:
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Backend> host_;  // the CPU, if `backend_` is a GPU
  PlanRequest request_;
};

}  // namespace tovrin
