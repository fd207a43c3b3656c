#pragma once

#include <memory>

#include "backends/gpu/open_device.h"

namespace tovrin::gpu {

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(std::unique_ptr<OpenDevice> gpu) : gpu_(gpu.release(), DeleteUnlessExiting()) {}

  const DeviceProfile& profile() const override { return gpu_->profile; }
  std::span<const Kernel> kernels() const override { return gpu_->table.rows; }
  uint64_t matrix_bytes(const Tensor& matrix) const override { return packed_bytes(matrix); }
  uint64_t page_bytes(const AttentionState& state) const override { return 4 * page_words(state); }
  uint64_t slot_bytes(const DeltaNetSettings& state) const override { return 4 * slot_words(state); }
  uint64_t scratch_bytes(const Graph& graph, const StepLimits& limits) const override;
  bool can_run(const Graph& graph, const Op& op) const override;
  DeviceRecords* records() const override { return &gpu_->records; }
  std::unique_ptr<Executor> load(const Graph& graph, const Plan& plan, const Progress& progress) const override;

  OpenDevice& gpu() const { return *gpu_; }

 private:
  std::shared_ptr<OpenDevice> gpu_;
};

// Loads the driver, under a crash marker.
std::vector<Adapter> find_adapters(const Driver& driver, const Notify& notify);

std::unique_ptr<GpuBackend> open_adapter(const Adapter& adapter, const DeviceRequest& request);

// For `--device auto`: the best real GPU that has not crashed an earlier run. Null if there is none.
std::unique_ptr<Backend> open_best(const Driver& driver, const DeviceRequest& request);

// For the driver's name, alone or with ":N". Throws if there is no such device.
std::unique_ptr<Backend> open_named(const Driver& driver, const DeviceRequest& request);

}  // namespace tovrin::gpu
