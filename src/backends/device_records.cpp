#include "backends/device_records.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>
#include <random>
#include <sstream>

#include "base/environment.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/output_file.h"
#include "base/string_utils.h"

namespace tovrin {
namespace {

constexpr uint64_t kMostRecordBytes = uint64_t{1} << 30;

std::filesystem::path with_suffix(std::filesystem::path stem, std::string_view suffix) { return stem += suffix; }

uint64_t versioned_hash(std::span<const std::byte> bytes, const std::string& version) {
  return hash_bytes(bytes, hash_bytes(std::as_bytes(std::span(version))));
}

// Does file work whose failure costs only time. Returns whether it succeeded.
template <typename Work>
bool try_cache(const std::filesystem::path& stem, const Work& work) {
  if (stem.empty()) return false;
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  } catch (const Json::exception&) {
    return false;
  }
}

}  // namespace

std::filesystem::path default_records_folder() {
  return path_variable({"TOVRIN_GPU_CACHE"}, inside(user_cache_folder(), "tovrin/gpu"));
}

// The marker is locked before it has any subject, so another process cannot take it for a crash.
DeviceRecords::CrashMarker::CrashMarker(const DeviceRecords& records, std::span<const std::string> subjects)
    : records_(records) {
  ++records_.markers_;
  try_cache(records.stem_, [&] {
    path_ = with_suffix(records.stem_, fmt::format(".{:08x}.running", std::random_device()()));
    if (!file_.emplace(path_).try_lock()) return;
    for (const std::string& subject : subjects) file_->append(subject + '\n');
  });
}

DeviceRecords::CrashMarker::~CrashMarker() {
  --records_.markers_;
  std::error_code ignored;
  if (file_) std::filesystem::remove(path_, ignored);
}

DeviceRecords::DeviceRecords(const std::filesystem::path& folder, std::string_view name, std::string version,
                             const Notify& notify)
    : stem_(inside(folder, file_label(name))), version_(std::move(version)) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  load();
  collect_crashes(notify);
}

void DeviceRecords::load() {
  try_cache(stem_, [&] {
    const Json json = parse_json(read_file(with_suffix(stem_, ".json"), kMostRecordBytes));
    if (json.at("version") != version_) return;
    json.at("verdicts").get_to(faults_);
    json.at("timings").get_to(timings_);
  });
}

void DeviceRecords::save() const {
  try_cache(stem_, [&] {
    const Json json = {{"version", version_}, {"verdicts", faults_}, {"timings", timings_}};
    const std::string text = json.dump(1, ' ', false, Json::error_handler_t::replace);
    OutputFile file(with_suffix(stem_, ".json"));
    file.write(std::as_bytes(std::span(text)));
    file.finish();
  });
}

void DeviceRecords::collect_crashes(const Notify& notify) {
  std::error_code ignored;
  for (const std::filesystem::path& path : list_folder(stem_.parent_path(), ignored)) {
    if (path.extension() != ".running" || path.stem().stem() != stem_.filename()) continue;
    try_cache(stem_, [&] {
      uint64_t bytes = 0;
      {
        WritableFile marker(path);
        if (!marker.try_lock()) return;
        bytes = marker.size();
      }
      std::istringstream subjects(read_file(path, kMostRecordBytes).substr(0, bytes));
      for (std::string subject; std::getline(subjects, subject);) {
        found_crash_ = true;
        set_verdict(subject, "the program died while the driver was at it");
        if (notify)
          notify(fmt::format(
              "an earlier run died in \"{}\", which is left out from now on. `tovrin doctor` tries it again", subject));
      }
      std::filesystem::remove(path, ignored);
    });
  }
}

void DeviceRecords::set_verdict(const std::string& subject, const std::string& fault) {
  faults_[subject] = fault;
  save();
}

void DeviceRecords::forget_verdicts() {
  faults_.clear();
  save();
}

void DeviceRecords::add_timings(const Timings& timings) {
  for (const auto& [choice, options] : timings) timings_[choice] = options;
  save();
}

void DeviceRecords::forget_timings(std::string_view prefix) {
  std::erase_if(timings_, [&](const auto& timing) { return timing.first.starts_with(prefix); });
  save();
}

// The driver's bytes follow a hash of them and of the version: drivers have crashed on damaged ones.
std::vector<std::byte> DeviceRecords::load_pipelines() const {
  std::vector<std::byte> bytes;
  try_cache(stem_, [&] {
    const std::string file = read_file(with_suffix(stem_, ".pipelines"), kMostRecordBytes);
    uint64_t hash = 0;
    if (file.size() < sizeof hash) return;
    std::memcpy(&hash, file.data(), sizeof hash);
    const std::span<const std::byte> rest = std::as_bytes(std::span(file)).subspan(sizeof hash);
    if (hash == versioned_hash(rest, version_)) bytes.assign(rest.begin(), rest.end());
  });
  return bytes;
}

void DeviceRecords::save_pipelines(std::span<const std::byte> bytes) const {
  try_cache(stem_, [&] {
    const uint64_t hash = versioned_hash(bytes, version_);
    OutputFile file(with_suffix(stem_, ".pipelines"));
    file.write(std::as_bytes(std::span(&hash, 1)));
    file.write(bytes);
    file.finish();
  });
}

}  // namespace tovrin
