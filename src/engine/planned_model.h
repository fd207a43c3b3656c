#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/image_store.h"
#include "formats/checkpoint.h"
#include "plan/planner.h"

namespace tovrin {

struct ModelOptions {
  std::string device;    // empty for the one that the checkpoint prefers, or else "auto"
  std::string cpu_isa;   // the best instruction set to use; empty for all that the CPU has
  size_t threads = 0;    // 0 for the cores that we may use, or fewer if the checkpoint prefers
  size_t context = 0;    // positions a sequence; 0 for the checkpoint's preference, or as much as was trained and fits
  size_t batch = 512;    // tokens in a step
  size_t outputs = 1;    // rows of logits in a step
  size_t sequences = 1;  // sessions at a time
  std::optional<uint64_t> memory_bytes;         // instead of what the system says is available
  size_t snapshots = 0;                         // that each session keeps; 0 for 3 to 16, as memory allows
  WeightFormat key_format = WeightFormat::F16;  // of the attention cache: F16 or Q8_0
  WeightFormat value_format = WeightFormat::F16;
  std::filesystem::path pack_folder;  // for experts that do not fit in memory; empty for the user's cache
  Notify notify;                      // kept for as long as the model is
  std::string device_profile;         // use no more of a GPU than this named one has
  std::optional<size_t> gpu_layers;   // the most on a GPU, counting from the last; by default, all that fit
  bool may_cut_steps = false;         // `batch` and `outputs` may shrink to fit a GPU's buffers: see the plan's limits
  size_t contexts = 0;                // how many whole ones the sessions can hold together; 0 is one each
};

// Everything that is worked out before a weight is read. The plan may not fit.
struct PlannedModel {
  PlannedModel(const Checkpoint& checkpoint, const ModelOptions& options);
  PlannedModel(const Checkpoint& checkpoint, const ModelOptions& options, std::unique_ptr<Backend> device);

  // Plans again, after a change to the request or to the device's records. Leaves a GPU that is of no use.
  void replan();
  void leave_gpu();

  // If the choice of device is ours and these two have not raced, they do. Returns whether there is then a new plan.
  bool race(const Progress& progress);

  Graph graph;
  std::unique_ptr<Backend> backend;
  Plan plan;
  std::unique_ptr<Backend> host;  // the CPU, for as long as `backend` is a GPU
  PlanRequest request;
  Notify notify;
  bool takes_the_faster = false;  // of the GPU and the CPU
  std::shared_ptr<ImageStore> images;
  ModelOptions given_options;

 private:
  void start(const Checkpoint& checkpoint, const ModelOptions& options);
  bool keeps_gpu(const PlanRequest& gpu_request);

  std::unique_ptr<Backend> former_gpu_;  // so that its records outlast the move to the CPU
};

// Tells `notify` if the context that was asked for is longer than the trained one.
void note_long_context(const Checkpoint& checkpoint, size_t context, const Notify& notify);

inline Plan plan_model(const Checkpoint& checkpoint, const ModelOptions& options) {
  return PlannedModel(checkpoint, options).plan;
}

}  // namespace tovrin
