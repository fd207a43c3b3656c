// A device with what outlasts any one graph on it: its records and its pipelines.
#pragma once

#include <map>
#include <memory>

#include "backends/device_records.h"
#include "backends/gpu/exit_guard.h"
#include "backends/gpu/recorder.h"

namespace tovrin::gpu {

// Dispatches that are ready to submit.
struct Script {
  std::vector<std::unique_ptr<Commands>> submissions;
  std::vector<std::optional<size_t>> timed_choices;  // for each reading of the clock, the choice that it ends
};

class OpenDevice {
 public:
  OpenDevice(Adapter adapter, DeviceProfile profile, const std::filesystem::path& records_folder, const Notify& notify);

  // The driver makes the device on first use, so planning asks nothing of it.
  Device& device();

  // Compiles the pipelines that are new, side by side.
  void compile(std::span<const Dispatch> dispatches);
  const std::map<Program, std::unique_ptr<Pipeline>>& pipelines() const { return pipelines_; }

  // Follows the first run of new pipelines, which is when some drivers finish compiling them. A phone ends programs
  // without warning, so they are saved then.
  void keep_new_pipelines();

  Script record(const DeviceMemory& memory, std::span<const Dispatch> dispatches, bool is_timed);
  void submit(Script& script);

  // Runs a timed script, and returns the nanoseconds of each choice's dispatches.
  std::map<std::optional<size_t>, double> time(Script& script);

  const DeviceProfile profile;
  const KernelTable table = make_kernel_table();
  DeviceRecords records;

 private:
  Adapter adapter_;
  std::shared_ptr<Device> device_;
  std::map<Program, std::unique_ptr<Pipeline>> pipelines_;
  size_t kept_pipelines_ = 0;
  size_t saved_pipeline_bytes_ = 0;
};

// The subject of the verdict on making the device at all.
inline constexpr const char* kOpeningTheDevice = "opening the device";

}  // namespace tovrin::gpu
