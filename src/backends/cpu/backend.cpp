#include "backends/cpu/backend.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/cpu/machine_limits.h"
#include "backends/cpu/ops.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/string_utils.h"

namespace tovrin::cpu {
namespace {

ScratchSize graph_scratch_size(const Graph& graph, const StepLimits& limits) {
  ScratchSize most;
  for (const Op& op : graph.ops) {
    const ScratchSize size =
        std::visit([&](const auto& action) { return scratch_size(graph, limits, action); }, op.action);
    most = {std::max(most.shared_bytes, size.shared_bytes), std::max(most.thread_bytes, size.thread_bytes)};
  }
  return most;
}

const InstructionSet& best_instruction_set(std::string_view limit) {
  const std::span<const InstructionSet> sets = instruction_sets();
  const auto first = std::ranges::find_if(
      sets, [&](const InstructionSet& set) { return limit.empty() || equal_ignoring_case(set.name, limit); });
  if (first == sets.end()) {
    fail("there is no instruction set \"{}\" in this build. Use one of: {}", limit,
         fmt::join(instruction_set_names(), ", "));
  }
  const Features features = cpu_has_avx2() ? kAvx2 : 0;
  return *std::find_if(first, sets.end(), [&](const InstructionSet& set) { return (set.needs & ~features) == 0; });
}

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const Graph& graph, const Plan& plan, const Backend& backend, std::span<const Routine> routines,
              const Progress& progress)
      : work_(graph, plan, backend, routines, graph_scratch_size(graph, plan.limits), progress) {}

  void run(const Batch& batch, std::span<const Op> ops) override {
    for (const Op& op : ops) {
      if (batch.count(work_.graph.values[op.result()].rows) == 0) continue;
      std::visit([&](const auto& action) { cpu::run(work_, batch, action); }, op.action);
    }
  }

  std::span<const float> read(const Batch& batch, ValueId value) override { return work_.memory.read(batch, value); }

 private:
  Workspace work_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const InstructionSet& set, size_t threads)
      : set_(set),
        profile_{.backend = "cpu",
                 .name = cpu_name(),
                 .instruction_set = std::string(set.name),
                 .features = set.needs,
                 .memory_bytes = host_memory_budget(),
                 .threads = threads} {}

  const DeviceProfile& profile() const override { return profile_; }
  std::span<const Kernel> kernels() const override { return table_.rows; }
  uint64_t matrix_bytes(const Tensor& matrix) const override { return PackedWeights::bytes(matrix); }

  uint64_t page_bytes(const AttentionState& state) const override { return state.kv_heads * head_layout(state).bytes; }

  uint64_t slot_bytes(const DeltaNetSettings& state) const override {
    return state.value_heads * delta_layout(state).floats * sizeof(float);
  }

  uint64_t scratch_bytes(const Graph& graph, const StepLimits& limits) const override {
    const ScratchSize size = graph_scratch_size(graph, limits);
    const size_t thread_bytes = size.thread_bytes + Packer::staging_bytes(graph.matrices);
    return size.shared_bytes + profile_.threads * thread_bytes + TurnCache::bytes(graph.ropes, limits.batch);
  }

  MachineLimits measure_limits() const override { return cpu::measure_limits(*set_.kernels, profile_.threads); }

  std::unique_ptr<Executor> load(const Graph& graph, const Plan& plan, const Progress& progress) const override {
    return std::make_unique<CpuExecutor>(graph, plan, *this, table_.routines, progress);
  }

 private:
  const InstructionSet& set_;
  DeviceProfile profile_;
  KernelTable table_ = make_kernel_table();
};

}  // namespace

std::unique_ptr<Backend> open_backend(std::string_view instruction_set, size_t threads) {
  if (threads > kMaxThreads) fail("{} threads are more than the limit of {}", threads, kMaxThreads);
  if (threads == 0) threads = std::min(default_thread_count(allowed_cpus()), kMaxThreads);
  return std::make_unique<CpuBackend>(best_instruction_set(instruction_set), threads);
}

}  // namespace tovrin::cpu
