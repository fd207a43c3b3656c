#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <span>

#include "base/file.h"

namespace tovrin {

// What the handler of faults knows of a mapping. It has no other way to find them than a global.
struct MappingWatch {
  static MappingWatch* take(std::byte* start, size_t bytes);  // null if all are taken
  static MappingWatch* holding(const void* address);          // or null
  void release();

  std::atomic<bool> is_taken = false;
  std::atomic<bool> has_faulted = false;
  std::atomic<std::byte*> start = nullptr;  // set last and cleared first
  std::atomic<size_t> bytes = 0;
};

// A file that the system pages in and out. Touching a page that the file has lost, or that the disk cannot give, raises
// SIGBUS. The first MappedFile installs a handler that turns the whole mapping into zeros instead, and passes other
// faults on. So what was read counts only if is_intact() holds afterwards.
class MappedFile {
 public:
  static constexpr size_t kMostAtOnce = 64;

  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const File& file() const { return file_; }
  std::byte* data() const { return data_; }  // read-only

  // Whether the mapping still shows the file as it was opened.
  bool is_intact() const { return !watch_->has_faulted && !file_.was_written(); }

  // These take a part of the mapping, and are safe to call from several threads.
  static bool is_resident(std::span<const std::byte> part);
  static void start_reading(std::span<const std::byte> part);
  static bool finish_reading(std::span<const std::byte> part);  // false if the disk failed

 private:
  File file_;
  std::byte* data_ = nullptr;
  MappingWatch* watch_ = nullptr;
};

}  // namespace tovrin
