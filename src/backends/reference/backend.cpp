#include "backends/reference/backend.h"

#include "backends/reference/executor.h"
#include "base/cores.h"

namespace tovrin::reference {
namespace {

class ReferenceBackend final : public Backend {
 public:
  ReferenceBackend() {
    for (size_t id = 0; id < std::variant_size_v<Op::Action>; ++id) {
      const auto op = static_cast<OpKind>(id);
      kernels_.push_back({.id = id, .name = "reference " + std::string(name_of(op)), .op = op});
    }
  }

  const DeviceProfile& profile() const override { return profile_; }
  std::span<const Kernel> kernels() const override { return kernels_; }
  uint64_t matrix_bytes(const Tensor& matrix) const override { return matrix.bytes(); }

  uint64_t page_bytes(const AttentionState& state) const override {
    return kPageTokens * ReferenceExecutor::position_bytes(state);
  }

  uint64_t slot_bytes(const DeltaNetSettings& state) const override {
    return ReferenceExecutor::state_floats(state) * sizeof(float);
  }

  uint64_t scratch_bytes(const Graph& graph, const StepLimits& limits) const override {
    return ReferenceExecutor::scratch_bytes(graph, limits);
  }

  std::unique_ptr<Executor> load(const Graph& graph, const Plan& plan, const Progress& progress) const override {
    return std::make_unique<ReferenceExecutor>(graph, plan, *this, progress);
  }

 private:
  DeviceProfile profile_{
      .backend = "reference", .name = cpu_name(), .instruction_set = "scalar", .memory_bytes = host_memory_budget()};
  std::vector<Kernel> kernels_;
};

}  // namespace

std::unique_ptr<Backend> open_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace tovrin::reference
