#include "backends/pack_cache.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/environment.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/machine.h"
#include "base/output_file.h"
#include "base/string_utils.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPackExtension = ".pack";

// Other programs should not find the disk full because of a cache.
constexpr uint64_t kSpareDiskBytes = uint64_t{256} << 20;

// Another program's file may have the same extension, so it takes the hash at the end of the name as well.
bool has_pack_name(const fs::path& path) {
  const std::string stem = path.stem().string();
  return path.extension() == kPackExtension && stem.size() > 16 &&
         stem.find_last_not_of("0123456789abcdef") + 17 == stem.size() && stem[stem.size() - 17] == '-';
}

fs::path source_of(const File& pack) {
  PackHeader header;
  if (pack.size() < sizeof header) return {};
  pack.read(0, std::as_writable_bytes(std::span(&header, 1)));
  if (header.magic != PackHeader().magic || header.source.back() != 0) return {};
  return header.source.data();
}

WritableFile open_lock(const fs::path& folder) {
  if (folder.empty()) fail("there is no cache folder. Set HOME, XDG_CACHE_HOME or TOVRIN_PACK_CACHE");
  std::error_code error;
  fs::create_directories(folder, error);
  try {
    if (error) fail("cannot make {}: {}", folder.string(), error.message());
    return WritableFile(folder / ".lock");
  } catch (const Error& failure) {
    fail("{}. Set TOVRIN_PACK_CACHE to another folder", failure.what());
  }
}

}  // namespace

fs::path default_pack_folder() {
  return path_variable({"TOVRIN_PACK_CACHE"}, inside(user_cache_folder(), "tovrin/packs"));
}

std::string pack_file_name(const PackSource& source, std::span<const Tensor> matrices) {
  std::string identity = source.path.string();
  for (const Tensor& matrix : matrices) {
    if (matrix.experts > 1) identity += fmt::format("\n{}", format_info(matrix.format).name);
  }
  const std::string label = file_label(source.name.substr(0, 48));
  return fmt::format("{}-{:016x}{}", label, hash_bytes(std::as_bytes(std::span(identity))), kPackExtension);
}

bool CachedPack::is_orphan() const {
  std::error_code error;
  return !source.empty() && !fs::exists(source, error) && !error;
}

std::vector<CachedPack> list_packs(const fs::path& folder) {
  std::vector<CachedPack> packs;
  std::error_code ignored;
  for (const fs::path& path : list_folder(folder, ignored)) {
    if (!has_pack_name(path)) continue;
    try {
      const File file(path);
      packs.push_back({std::string(kPackPrefix) + path.stem().string(), path, file.size(), source_of(file)});
    } catch (const Error&) {
      continue;  // It has just been removed, or is not ours to read.
    }
  }
  return packs;
}

void remove_pack(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  if (error) fail("cannot remove {}: {}", path.string(), error.message());
}

PackFolderLock::PackFolderLock(const fs::path& folder, const Progress& progress)
    : folder_(folder), lock_(open_lock(folder)) {
  while (!lock_.try_lock()) {
    if (progress) progress("waiting for another program to finish packing", 0, 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

void PackFolderLock::make_room(const fs::path& pack, uint64_t bytes) const {
  remove_pack(pack);
  std::error_code ignored;
  for (const CachedPack& other : list_packs(folder_)) {
    if (other.is_orphan()) fs::remove(other.path, ignored);
  }
  for (const fs::path& path : list_folder(folder_, ignored)) {
    if (OutputFile::is_temporary(path)) fs::remove(path, ignored);
  }

  const uint64_t needed = bytes + std::min(bytes, kSpareDiskBytes);
  if (const uint64_t room = available_disk_bytes(folder_); room < needed) {
    fail("{} has room for {}, but the packed experts need {}. {}", folder_.string(), format_bytes(room),
         format_bytes(needed), kPackFolderAdvice);
  }
}

}  // namespace tovrin
