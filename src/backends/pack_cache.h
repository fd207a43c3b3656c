// The folder of packs. A pack holds a model's experts as a back end wants them, to be mapped when memory is short. It
// is only a cache: any of it may be deleted at any time.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/progress.h"
#include "base/writable_file.h"
#include "formats/tensor.h"

namespace tovrin {

// What a pack is made from.
struct PackSource {
  std::string name;  // for display
  std::filesystem::path path;
  std::vector<FileStamp> files;
};

// How every version of a pack begins.
struct PackHeader {
  std::array<char, 16> magic{"tovrin pack"};
  uint32_t container_version = 0;
  uint32_t tile_version = 0;
  uint64_t key = 0;                 // a hash of what the rest was made from
  std::array<char, 8160> source{};  // its path, ended by zeros

  bool operator==(const PackHeader&) const = default;
};

// $TOVRIN_PACK_CACHE, or tovrin/packs in the user's cache folder. Empty if there is neither.
std::filesystem::path default_pack_folder();

// The same for the same path and formats, so that a changed model's pack replaces its old one.
std::string pack_file_name(const PackSource& source, std::span<const Tensor> matrices);

struct CachedPack {
  std::string name;  // "pack:" and the file's name without its extension
  std::filesystem::path path;
  uint64_t size_bytes = 0;
  std::filesystem::path source;  // empty if the header is damaged

  bool is_orphan() const;  // it names a model that is gone
};

inline constexpr std::string_view kPackPrefix = "pack:";
inline constexpr std::string_view kPackFolderAdvice =
    "Make room there (`tovrin list` shows the packs), or set TOVRIN_PACK_CACHE to a folder on another disk";

// Sorted by name.
std::vector<CachedPack> list_packs(const std::filesystem::path& folder);

// A program that has it mapped carries on.
void remove_pack(const std::filesystem::path& path);

// The right to write packs, which one process has at a time.
class PackFolderLock {
 public:
  // Makes the folder, and waits for the lock.
  PackFolderLock(const std::filesystem::path& folder, const Progress& progress);

  // Removes `pack`, orphans and what a killed writer left. Throws unless there is then room for `bytes`.
  void make_room(const std::filesystem::path& pack, uint64_t bytes) const;

 private:
  std::filesystem::path folder_;
  WritableFile lock_;
};

}  // namespace tovrin
