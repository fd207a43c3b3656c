#include "backends/cpu/backend.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/cpu/check/self_check.h"
#include "backends/cpu/machine_limits.h"
#include "backends/cpu/ops.h"
#include "backends/cpu/state_port.h"
#include "base/cores.h"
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

// Those from `limit` on that the CPU has, best first.
std::vector<InstructionSet> runnable_sets(std::span<const InstructionSet> sets, std::string_view limit) {
  const auto first = std::ranges::find_if(
      sets, [&](const InstructionSet& set) { return limit.empty() || equal_ignoring_case(set.name, limit); });
  if (first == sets.end()) {
    fail("there is no instruction set \"{}\" in this build. Use one of: {}", limit,
         fmt::join(instruction_set_names(), ", "));
  }
  const Features features = cpu_features();
  std::vector<InstructionSet> runnable(first, sets.end());
  std::erase_if(runnable, [&](const InstructionSet& set) { return (set.needs & ~features) != 0; });
  return runnable;
}

// The last set is the portable one, which the others are compared with.
void drop_wrong_sets(std::vector<InstructionSet>& sets, const Graph& graph, const Notify& notify) {
  for (; sets.size() > 1; sets.erase(sets.begin())) {
    const std::optional<std::string> fault = find_wrong_kernel(*sets[0].kernels, graph);
    if (!fault) return;
    if (notify) {
      notify(fmt::format("{} failed its self-check ({}), so {} is used instead. Please report this", sets[0].name,
                         *fault, sets[1].name));
    }
  }
}

std::string explain_mapping(const Plan& plan) {
  const size_t context = plan.pack->resident_context;
  return fmt::format(
      "the model does not fit in the {} of memory available, so its {} of experts are read from {} as they are "
      "needed{}",
      format_bytes(plan.device.memory_bytes), format_bytes(plan.memory.mapped_bytes), plan.pack->path.string(),
      context > 0 ? fmt::format(". It would fit with -c {}", context) : "");
}

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const Graph& graph, const Plan& plan, const Backend& backend, std::span<const Routine> routines,
              const Progress& progress, const Notify& notify)
      : work_(graph, plan, backend, routines, graph_scratch_size(graph, plan.limits), progress, notify) {}

  void run(const Batch& batch, std::span<const Op> ops) override {
    for (const Op& op : ops) {
      if (batch.count(work_.graph.values[op.result()].rows) == 0) continue;
      if (const auto* experts = std::get_if<ops::Experts>(&op.action); experts != nullptr && work_.pack) {
        work_.pack->with_chosen(*experts, read(batch, experts->choices), [&] { cpu::run(work_, batch, *experts); });
      } else {
        std::visit([&](const auto& action) { cpu::run(work_, batch, action); }, op.action);
      }
    }
  }

  std::span<const float> read(const Batch& batch, ValueId value) override { return work_.memory.read(batch, value); }
  void write(ValueId value, std::span<const float> rows) override { work_.memory.write(value, rows); }
  StatePort& state_port() override { return port_; }

 private:
  Workspace work_;
  CpuStatePort port_{work_};
};

class CpuBackend final : public Backend {
 public:
  // The first of `sets` runs. They are no chain, so it need not imply the features of the rest.
  CpuBackend(std::span<const InstructionSet> sets, size_t threads, Notify notify)
      : kernels_(*sets[0].kernels),
        notify_(std::move(notify)),
        profile_{.backend = "cpu",
                 .name = cpu_name(),
                 .instruction_set = std::string(sets[0].name),
                 .memory_bytes = host_memory_budget(),
                 .threads = threads,
                 .cpus = cpus_for_threads(threads, allowed_cpus()),
                 .prefers_one_stream = cpu_is_zen5_or_later(),
                 .has_spare_adders = cpu_is_zen5_or_later()} {
    for (const InstructionSet& set : sets) profile_.features |= set.needs;
  }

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

  bool can_map_experts() const override { return true; }
  MachineLimits measure_limits() const override { return cpu::measure_limits(kernels_, profile_.threads); }

  std::unique_ptr<Executor> load(const Graph& graph, const Plan& plan, const Progress& progress) const override {
    if (plan.pack && notify_) notify_(explain_mapping(plan));
    return std::make_unique<CpuExecutor>(graph, plan, *this, table_.routines, progress, notify_);
  }

 private:
  const Kernels& kernels_;
  Notify notify_;
  DeviceProfile profile_;
  KernelTable table_ = make_kernel_table();
};

}  // namespace

std::unique_ptr<Backend> open_backend(const DeviceRequest& request, std::span<const InstructionSet> sets) {
  size_t threads = request.threads;
  if (threads > kMaxThreads) fail("{} threads are more than the limit of {}", threads, kMaxThreads);
  if (threads == 0) threads = std::min(default_thread_count(allowed_cpus()), kMaxThreads);
  std::vector<InstructionSet> usable = runnable_sets(sets, request.cpu_isa);
  if (request.graph != nullptr) drop_wrong_sets(usable, *request.graph, request.notify);
  return std::make_unique<CpuBackend>(usable, threads, request.notify);
}

}  // namespace tovrin::cpu
