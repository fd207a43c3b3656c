#include "backends/gpu/backend.h"

#include <algorithm>

#include "backends/gpu/executor.h"
#include "backends/gpu/ops/ops.h"
#include "backends/gpu/played_devices.h"
#include "base/cores.h"
#include "base/thread_pool.h"

namespace tovrin::gpu {
namespace {

constexpr const char* kLoadingTheDriver = "loading the driver";

// Kept apart from any device's, since none is known yet.
DeviceRecords driver_records(const Driver& driver, const Notify& notify) {
  return {default_records_folder(), driver.name, "1", notify};
}

void sort_best_first(std::vector<Adapter>& adapters) {
  std::ranges::stable_sort(adapters, std::greater(), [](const Adapter& adapter) {
    return std::pair(adapter.profile.gpu.value().kind, adapter.profile.memory_bytes);
  });
}

}  // namespace

uint64_t GpuBackend::scratch_bytes(const Graph& graph, const StepLimits& limits) const {
  size_t words = 0;
  for (const Op& op : graph.ops) words = std::max(words, scratch_words(graph, limits, op));
  return 4 * words;
}

bool GpuBackend::can_run(const Graph& graph, const Op& op) const { return is_within_limits(graph, op, *profile().gpu); }

std::unique_ptr<Executor> GpuBackend::load(const Graph& graph, const Plan& plan, const Progress& progress) const {
  return std::make_unique<GpuExecutor>(gpu_, graph, plan, progress);
}

std::vector<Adapter> find_adapters(const Driver& driver, const Notify& notify) {
  DeviceRecords records = driver_records(driver, notify);
  const auto marker = records.mark(std::array{std::string(kLoadingTheDriver)});
  std::vector<Adapter> adapters = driver.find_adapters();
  guard_exit();
  if (records.has_failed(kLoadingTheDriver)) records.forget_verdicts();
  return adapters;
}

std::unique_ptr<GpuBackend> open_adapter(const Adapter& adapter, const DeviceRequest& request) {
  DeviceProfile profile = masked_profile(adapter, request.device_profile);
  profile.threads = std::min(request.threads > 0 ? request.threads : default_thread_count(allowed_cpus()), kMaxThreads);
  return std::make_unique<GpuBackend>(
      std::make_unique<OpenDevice>(adapter, profile, default_records_folder(), request.notify));
}

std::unique_ptr<Backend> open_best(const Driver& driver, const DeviceRequest& request) {
  const auto has_crashed = [&](const DeviceRecords& records, const char* subject, std::string_view name) {
    if (records.has_failed(subject) && request.notify) {
      request.notify(
          fmt::format("{} is not used, since a run died in {}. `tovrin doctor` tries it again", name, subject));
    }
    return records.has_failed(subject);
  };
  if (has_crashed(driver_records(driver, {}), kLoadingTheDriver, driver.name)) return nullptr;
  std::vector<Adapter> adapters;
  try {
    adapters = find_adapters(driver, request.notify);
  } catch (const DeviceError&) {
    return nullptr;  // Most machines without a GPU have no driver either. `doctor` gives the reason.
  }
  sort_best_first(adapters);
  for (const Adapter& adapter : adapters) {
    if (adapter.profile.gpu->kind == GpuKind::kSoftware) break;
    std::unique_ptr<GpuBackend> backend = open_adapter(adapter, request);
    if (!has_crashed(*backend->records(), kOpeningTheDevice, adapter.profile.name)) return backend;
  }
  return nullptr;
}

std::unique_ptr<Backend> open_named(const Driver& driver, const DeviceRequest& request) {
  std::vector<Adapter> adapters =
      with_subject(fmt::format("--device {}", request.device), [&] { return find_adapters(driver, request.notify); });
  const std::string_view number = request.device.substr(driver.name.size());
  if (number.empty()) sort_best_first(adapters);
  for (size_t i = 0; i < adapters.size(); ++i) {
    if (number.empty() || number == fmt::format(":{}", i)) return open_adapter(adapters[i], request);
  }
  fail("there is no device \"{}\": {} has {}. `tovrin doctor` lists them", request.device, driver.name,
       adapters.size());
}

}  // namespace tovrin::gpu
