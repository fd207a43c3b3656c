// What has been learnt about a GPU and its driver, kept from run to run. It is only a cache: if it is missing, damaged,
// stale or cannot be written, the same things are learnt again.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/progress.h"
#include "base/writable_file.h"

namespace tovrin {

// $TOVRIN_GPU_CACHE, or tovrin/gpu in the user's cache folder. Empty if there is neither.
std::filesystem::path default_records_folder();

class DeviceRecords {
 public:
  // Lies on disk, locked, while the driver does something that might kill the process. One that is found unlocked
  // becomes a fault of each of its subjects.
  class CrashMarker {
   public:
    CrashMarker(const DeviceRecords& records, std::span<const std::string> subjects);
    CrashMarker(const CrashMarker&) = delete;
    CrashMarker& operator=(const CrashMarker&) = delete;
    ~CrashMarker();

   private:
    const DeviceRecords& records_;
    std::filesystem::path path_;
    std::optional<WritableFile> file_;
  };

  // The files are named after `name`, and are stale unless they were made under the same `version`. With no folder,
  // nothing is kept.
  DeviceRecords(const std::filesystem::path& folder, std::string_view name, std::string version, const Notify& notify);

  // A subject is a kernel's name, or something else that a driver is asked to do. An empty fault is a pass.
  bool has_verdict(const std::string& subject) const { return faults_.contains(subject); }
  bool has_failed(const std::string& subject) const { return has_verdict(subject) && !faults_.at(subject).empty(); }
  const std::map<std::string, std::string>& verdicts() const { return faults_; }
  void set_verdict(const std::string& subject, const std::string& fault);
  void forget_verdicts();

  CrashMarker mark(std::span<const std::string> subjects) const { return {*this, subjects}; }

  bool are_kept() const { return !stem_.empty(); }
  bool is_marked() const { return markers_ > 0; }
  bool found_crash() const { return found_crash_; }  // that no earlier run had found

  // For each choice, the microseconds that each of its options took.
  using Timings = std::map<std::string, std::map<std::string, double>>;
  const Timings& timings() const { return timings_; }
  void add_timings(const Timings& timings);
  void forget_timings(std::string_view prefix);

  std::vector<std::byte> load_pipelines() const;
  void save_pipelines(std::span<const std::byte> bytes) const;

 private:
  void load();
  void save() const;
  void collect_crashes(const Notify& notify);

  std::filesystem::path stem_;
  std::string version_;
  std::map<std::string, std::string> faults_;
  Timings timings_;
  mutable std::atomic<size_t> markers_ = 0;
  bool found_crash_ = false;
};

}  // namespace tovrin
