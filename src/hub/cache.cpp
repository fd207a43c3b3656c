#include "hub/cache.h"

#include <algorithm>
#include <random>
#include <tuple>

#include "base/error.h"
#include "base/file.h"
#include "base/string_utils.h"
#include "base/writable_file.h"
#include "hub/names.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderPrefix = "models--";
constexpr uint64_t kMaxRefBytes = 4096;

// Sorted. A folder that is missing or private holds nothing.
std::vector<fs::path> entries(const fs::path& folder) {
  std::error_code unreadable;
  return list_folder(folder, unreadable);
}

// Follows no link.
std::vector<fs::path> entries_below(const fs::path& folder) {
  std::vector<fs::path> paths = entries(folder);
  for (size_t i = 0; i < paths.size(); ++i) {
    std::error_code unreadable;
    if (fs::is_directory(fs::symlink_status(paths[i], unreadable)))
      std::ranges::move(entries(paths[i]), std::back_inserter(paths));
  }
  std::ranges::sort(paths);
  return paths;
}

// Where a link points, following no further link. Any other file stands for itself.
fs::path link_target(const fs::path& path) {
  const fs::path target = fs::is_symlink(path) ? path.parent_path() / fs::read_symlink(path) : path;
  return fs::weakly_canonical(target.parent_path()) / target.filename();
}

// The one of `blobs` that a file of a snapshot is a link to, of either kind. Any other file stands for itself.
fs::path blob_behind(const fs::path& file, std::span<const fs::path> blobs) {
  if (std::error_code gone; fs::is_symlink(file) || !fs::is_regular_file(file, gone)) return link_target(file);
  const File opened(file);
  const auto blob = std::ranges::find_if(blobs, [&](const fs::path& each) { return opened.is_at(each); });
  return link_target(blob == blobs.end() ? file : *blob);
}

uint64_t remove_file(const fs::path& path) {
  const uint64_t bytes = fs::is_symlink(path) ? 0 : size_or_zero(path);
  fs::remove(path);
  return bytes;
}

// In one pass: on Windows, a file that is in use stays until it is closed, and fs::remove_all would try for ever.
void remove_folder(const fs::path& folder) {
  std::vector<fs::path> paths = fs::is_symlink(folder) ? std::vector<fs::path>() : entries_below(folder);
  for (paths.insert(paths.begin(), folder); !paths.empty(); paths.pop_back()) {
    if (!fs::is_symlink(paths.back()) && fs::is_directory(paths.back()) && !fs::is_empty(paths.back())) {
      // MinGW would call this "Access denied".
      throw fs::filesystem_error("remove", paths.back(), std::make_error_code(std::errc::directory_not_empty));
    }
    fs::remove(paths.back());
  }
}

// `name` is not there yet.
void link_or_copy(const fs::path& file, const fs::path& name) {
  std::error_code no_links;
  fs::create_hard_link(file, name, no_links);
  if (no_links) fs::copy_file(file, name);
}

}  // namespace

uint64_t size_or_zero(const fs::path& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

CachedRepository::CachedRepository(const fs::path& cache, std::string_view repository) : cache_(cache) {
  if (cache.empty()) fail("there is no folder for downloaded models, since HOME is not set. Set HF_HOME");
  std::string name = std::string(kFolderPrefix) + std::string(repository);
  name.replace(name.find('/'), 1, "--");
  folder_ = cache / name;
  if (fs::exists(folder_)) return;
  for (const fs::path& entry : entries(cache)) {
    if (equal_ignoring_case(entry.filename().string(), name)) folder_ = entry;
  }
}

std::vector<std::string> CachedRepository::names_in(const fs::path& cache) {
  std::vector<std::string> names;
  for (const fs::path& entry : entries(cache)) {
    std::string name = entry.filename().string();
    const size_t separator = name.find("--", kFolderPrefix.size());
    if (!name.starts_with(kFolderPrefix) || separator == name.npos) continue;
    name = name.replace(separator, 2, "/").substr(kFolderPrefix.size());
    if (parse_hub_name(name)) names.push_back(name);
  }
  return names;
}

std::vector<Snapshot> CachedRepository::snapshots() const {
  std::string main;
  std::set<std::string> referenced;
  for (const fs::path& ref : entries_below(folder_ / "refs")) {
    if (const uint64_t size = size_or_zero(ref); size == 0 || size > kMaxRefBytes) continue;
    const std::string commit = read_file(ref, kMaxRefBytes).substr(0, kSha1Digits);
    referenced.insert(commit);
    if (ref == folder_ / "refs" / "main") main = commit;
  }

  std::vector<std::tuple<bool, fs::file_time_type, fs::path>> ranked;
  for (const fs::path& folder : entries(folder_ / "snapshots")) {
    if (fs::is_directory(folder)) ranked.emplace_back(folder.filename() == main, fs::last_write_time(folder), folder);
  }
  std::ranges::sort(ranked, std::greater());

  std::vector<Snapshot> snapshots;
  for (const auto& [is_main, time, folder] : ranked) {
    Snapshot snapshot{.folder = folder, .other_branch = !is_main && referenced.contains(folder.filename().string())};
    for (const fs::path& file : entries_below(folder)) {
      std::error_code broken;
      if (fs::is_regular_file(file, broken)) snapshot.files.insert(file.lexically_relative(folder).generic_string());
    }
    snapshots.push_back(std::move(snapshot));
  }
  return snapshots;
}

uint64_t CachedRepository::partial_bytes() const {
  uint64_t bytes = 0;
  for (const fs::path& blob : entries(folder_ / "blobs")) {
    if (blob.extension() == ".incomplete") bytes += size_or_zero(blob);
  }
  return bytes;
}

void CachedRepository::create_folders() const {
  for (const char* name : {"blobs", "snapshots", "refs"}) fs::create_directories(folder_ / name);
  fs::create_directories(locks_folder());
}

// Each link and the ref are made under a name of their own and then renamed, so that readers never see half of one.
fs::path CachedRepository::publish(const std::string& commit, std::span<const RemoteFile> files) const {
  TOVRIN_ASSERT(is_hex(commit, kSha1Digits));
  const fs::path temporary = folder_ / fmt::format(".{:08x}.tmp", std::random_device()());
  fs::path snapshot = folder_ / "snapshots" / commit;
  for (const RemoteFile& file : files) {
    TOVRIN_ASSERT(is_safe_relative_path(file.path));
    const fs::path link = snapshot / file.path;
    // Windows cannot replace a file that is in use.
    if (File(blob_path(file.hash)).is_at(link)) continue;
    fs::create_directories(link.parent_path());
    std::error_code no_links;
    fs::create_symlink(blob_path(file.hash).lexically_relative(link.parent_path()), temporary, no_links);
    if (no_links) link_or_copy(blob_path(file.hash), temporary);
    std::error_code refused;
    fs::rename(temporary, link, refused);
    fs::remove(temporary);
    if (refused) throw fs::filesystem_error("rename", link, refused);
  }
  WritableFile(temporary).append(commit);
  fs::rename(temporary, folder_ / "refs" / "main");
  return snapshot;
}

std::vector<fs::path> CachedRepository::copies_of(const RemoteFile& file) const {
  std::vector<fs::path> copies;
  for (const fs::path& snapshot : entries(folder_ / "snapshots")) {
    const fs::path copy = snapshot / file.path;
    if (file.size_bytes > 0 && size_or_zero(copy) == file.size_bytes && !fs::is_symlink(copy)) copies.push_back(copy);
  }
  return copies;
}

void CachedRepository::adopt(const fs::path& copy, const std::string& hash) const {
  fs::remove(partial_path(hash));
  link_or_copy(copy, partial_path(hash));
  fs::rename(partial_path(hash), blob_path(hash));
}

uint64_t CachedRepository::remove_files(std::span<const fs::path> files) const {
  uint64_t freed = 0;
  std::set<fs::path> unused;
  const std::vector<fs::path> blobs = entries(folder_ / "blobs");
  for (const fs::path& file : files) {
    const fs::path blob = *unused.insert(blob_behind(file, blobs)).first;
    if (!fs::is_symlink(file) && blob == link_target(file)) freed += size_or_zero(file);
    fs::remove(file);
  }
  bool empty = true;
  for (const fs::path& file : entries_below(folder_ / "snapshots")) {
    unused.erase(blob_behind(file, blobs));
    empty = empty && fs::is_directory(file);
  }
  for (const fs::path& blob : unused) {
    if (blob.parent_path() == fs::weakly_canonical(folder_ / "blobs")) freed += remove_blob(blob);
  }
  return empty && entries(folder_ / "blobs").empty() ? freed + remove_all() : freed;
}

uint64_t CachedRepository::remove_all() const {
  uint64_t freed = 0;
  const std::vector<fs::path> blobs = entries(folder_ / "blobs");
  for (const fs::path& file : entries_below(folder_ / "snapshots")) {
    if (!fs::is_symlink(file) && blob_behind(file, blobs) == link_target(file)) freed += size_or_zero(file);
  }
  remove_folder(folder_ / "snapshots");  // first, since MinGW cannot remove a link that leads nowhere
  for (const fs::path& blob : blobs) {
    if (!fs::is_directory(blob)) freed += remove_blob(blob);
  }
  remove_folder(folder_);
  return freed;
}

uint64_t CachedRepository::remove_partials() const {
  fs::create_directories(locks_folder());
  uint64_t freed = 0;
  for (const fs::path& blob : entries(folder_ / "blobs")) {
    if (blob.extension() != ".incomplete") continue;
    const std::string name = blob.filename().string();
    WritableFile lock(lock_path(name.substr(0, name.find('.'))));
    if (lock.try_lock()) freed += remove_file(blob);
  }
  return freed;
}

// A blob that links into the shared store takes its bytes with it, unless another repository links to them too.
uint64_t CachedRepository::remove_blob(const fs::path& blob) const {
  const fs::path stored = link_target(blob);
  const uint64_t freed = remove_file(blob);
  if (stored.parent_path().parent_path() != fs::weakly_canonical(cache_ / "blobs") || !fs::exists(stored)) return freed;

  WritableFile lock(stored.string() + ".lock");
  if (!lock.try_lock()) return freed;
  for (const fs::path& repository : entries(cache_)) {
    std::error_code error;
    const std::vector<fs::path> blobs = list_folder(repository / "blobs", error);
    if (error == std::errc::permission_denied) return freed;
    for (const fs::path& other : blobs) {
      if (link_target(other) == stored) return freed;
    }
  }
  fs::remove(stored.string() + ".refs");
  return remove_file(stored);
}

}  // namespace tovrin
