#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backends/batch.h"
#include "backends/plan.h"
#include "base/progress.h"
#include "graph/graph.h"

namespace tovrin {

// A graph's weights, state and arena on a device. It does not depend on the Backend that made it.
class Executor {
 public:
  virtual ~Executor() = default;

  // Runs consecutive ops of the graph. Running a step again gives the same values and state. Allocates nothing.
  virtual void run(const Batch& batch, std::span<const Op> ops) = 0;

  // Valid until an op reuses the value's place in the arena.
  virtual std::span<const float> read(const Batch& batch, ValueId value) = 0;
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
};

std::unique_ptr<Backend> open_backend(const DeviceRequest& request);

// What `cpu_isa` may be in this build, best first.
std::vector<std::string_view> instruction_set_names();

}  // namespace tovrin
