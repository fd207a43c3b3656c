#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backends/batch.h"
#include "backends/plan.h"
#include "backends/state_port.h"
#include "base/error.h"
#include "base/progress.h"
#include "graph/graph.h"

namespace tovrin {

class DeviceRecords;

// A GPU or its driver has failed. The same work may succeed on the CPU.
class DeviceError : public Error {
 public:
  using Error::Error;
};

// The device was reset, perhaps because of the work that it had.
class DeviceLost : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

// The device cannot make one of its kernels. Another may do.
class KernelError : public DeviceError {
 public:
  KernelError(size_t kernel_id, const std::string& message) : DeviceError(message), kernel(kernel_id) {}

  size_t kernel;
};

// A graph's weights, state and arena on a device. It does not depend on the Backend that made it.
class Executor {
 public:
  virtual ~Executor() = default;

  // Runs consecutive ops of the graph. Running a step again gives the same values and state. The CPU allocates
  // nothing, and a GPU only for a shape of step that is new to it. A GPU may still be working when this returns.
  virtual void run(const Batch& batch, std::span<const Op> ops) = 0;

  // Runs one op, and returns the device's time for it.
  virtual std::chrono::nanoseconds time(const Batch& batch, const Op& op);

  // Valid until the next call.
  virtual std::span<const float> read(const Batch& batch, ValueId value) = 0;
  virtual void write(ValueId value, std::span<const float> rows);  // by default, an error
  virtual bool is_finite(const Batch& batch, ValueId value);
  virtual StatePort& state_port();  // by default, an error

  // Times the ways to run this graph that the device has not yet timed. Spoils the state, so it comes before any step.
  virtual void tune(const Progress& /*progress*/) {}
};

// The most that a device was seen to do. A multiply-add counts as two operations.
struct MachineLimits {
  double read_bytes_per_second = 0;
  double int8_ops_per_second = 0;  // in products of quantised weights
  double fp32_ops_per_second = 0;
};

// A device, and what it would cost to run a graph there.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceProfile& profile() const = 0;

  // Best first. Every op has a row that needs no feature.
  virtual std::span<const Kernel> kernels() const = 0;

  virtual uint64_t matrix_bytes(const Tensor& matrix) const = 0;
  virtual uint64_t page_bytes(const AttentionState& state) const = 0;
  virtual uint64_t slot_bytes(const DeltaNetSettings& state) const = 0;  // one layer's part of a slot
  virtual uint64_t scratch_bytes(const Graph& graph, const StepLimits& limits) const = 0;

  // Whether the op's sizes are within the device's limits.
  virtual bool can_run(const Graph& /*graph*/, const Op& /*op*/) const { return true; }

  // What is known of a device whose kernels are checked one by one. Null for others.
  virtual DeviceRecords* records() const { return nullptr; }

  // Whether `load` follows a plan that leaves the experts in a pack.
  virtual bool can_map_experts() const { return false; }

  // Takes a fraction of a second. All zeros on a device that is not built for speed.
  virtual MachineLimits measure_limits() const { return {}; }

  // The graph and the plan must outlive the executor.
  virtual std::unique_ptr<Executor> load(const Graph& graph, const Plan& plan, const Progress& progress) const = 0;
};

struct DeviceRequest {
  std::string_view device = "auto";
  std::string_view cpu_isa;      // empty for the best that the CPU has
  size_t threads = 0;            // 0 for the default
  const Graph* graph = nullptr;  // if given, an instruction set must first prove the kernels that this graph needs
  Notify notify;
  std::string_view device_profile;  // a GPU to play; empty for none
};

std::unique_ptr<Backend> open_backend(const DeviceRequest& request);

std::vector<std::string> gpu_driver_names();

// Those of the driver that `device` names, in the order of their numbers, software ones included. Throws DeviceError if
// it does not load.
std::vector<std::unique_ptr<Backend>> open_gpus(const DeviceRequest& request);

// What `device_profile` may be.
std::vector<std::string_view> device_profile_names();

// What `cpu_isa` may be in this build, best first.
std::vector<std::string_view> instruction_set_names();

}  // namespace tovrin
