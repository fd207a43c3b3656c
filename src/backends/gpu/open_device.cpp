#include "backends/gpu/open_device.h"

#include <algorithm>
#include <set>

#include "backends/gpu/schedule.h"
#include "base/thread_pool.h"

namespace tovrin::gpu {

OpenDevice::OpenDevice(Adapter adapter, DeviceProfile device_profile, const std::filesystem::path& records_folder,
                       const Notify& notify)
    : profile(std::move(device_profile)),
      records(records_folder, fmt::format("{} {} {}", profile.backend, profile.name, profile.gpu->played),
              fmt::format("{}, features {}, subgroup {}", adapter.version, profile.features, profile.gpu->subgroup),
              notify),
      adapter_(std::move(adapter)) {}

Device& OpenDevice::device() {
  if (device_) return *device_;
  const auto marker = records.mark(std::array{std::string(kOpeningTheDevice)});
  const std::vector<std::byte> saved = records.load_pipelines();
  device_ = adapter_.open(profile, saved);
  guard_exit();
  saved_pipeline_bytes_ = saved.size();
  return *device_;
}

void OpenDevice::keep_new_pipelines() {
  if (std::exchange(kept_pipelines_, pipelines_.size()) == pipelines_.size()) return;
  guard_exit();
  if (!records.are_kept()) return;
  const std::vector<std::byte> bytes = device_->compiled_pipelines();
  if (std::exchange(saved_pipeline_bytes_, bytes.size()) != bytes.size()) records.save_pipelines(bytes);
}

void OpenDevice::compile(std::span<const Dispatch> dispatches) {
  std::vector<const Dispatch*> fresh;
  std::set<Program> seen;
  for (const Dispatch& dispatch : dispatches) {
    if (!pipelines_.contains(dispatch.program) && seen.insert(dispatch.program).second) fresh.push_back(&dispatch);
  }
  if (fresh.empty()) return;

  Device& driver = device();
  const bool needs_markers = !records.is_marked();  // A check or a timing takes the blame for all that it compiles.
  std::vector<std::unique_ptr<Pipeline>> made(fresh.size());
  ThreadPool(std::min(profile.threads, fresh.size())).for_each(fresh.size(), [&](size_t i, size_t /*thread*/) {
    const Kernel* const kernel = fresh[i]->kernel;
    std::optional<DeviceRecords::CrashMarker> marker;
    if (needs_markers && kernel != nullptr) marker.emplace(records, std::span(&kernel->name, 1));
    try {
      made[i] = driver.compile(fresh[i]->program);
    } catch (const DeviceError& error) {
      if (kernel == nullptr) throw;
      throw KernelError(kernel->id, error.what());
    }
  });
  for (size_t i = 0; i < fresh.size(); ++i) pipelines_[fresh[i]->program] = std::move(made[i]);
}

Script OpenDevice::record(const DeviceMemory& memory, std::span<const Dispatch> dispatches, bool is_timed) {
  compile(dispatches);
  Script script;
  for (const Submission& slots : schedule(dispatches, *profile.gpu, is_timed)) {
    std::vector<Launch> launches;
    for (size_t i = 0; i < slots.size(); ++i) {
      const Dispatch& dispatch = *slots[i].dispatch;
      const bool ends_choice = is_timed && (i + 1 == slots.size() || slots[i + 1].dispatch->choice != dispatch.choice);
      launches.push_back({pipelines_.at(dispatch.program).get(),
                          dispatch.data,
                          slots[i].groups,
                          {slots[i].first_group, dispatch.arguments.words},
                          slots[i].waits,
                          ends_choice});
      if (ends_choice) script.timed_choices.push_back(dispatch.choice);
    }
    script.submissions.push_back(device().record(*memory.table, *memory.work, launches));
  }
  return script;
}

void OpenDevice::submit(Script& script) {
  for (const std::unique_ptr<Commands>& commands : script.submissions) device().submit(*commands);
}

std::map<std::optional<size_t>, double> OpenDevice::time(Script& script) {
  submit(script);
  device().wait();
  std::map<std::optional<size_t>, double> totals;
  auto choice = script.timed_choices.begin();
  for (const std::unique_ptr<Commands>& commands : script.submissions) {
    for (const double nanoseconds : commands->times()) totals[*choice++] += nanoseconds;
  }
  return totals;
}

}  // namespace tovrin::gpu
