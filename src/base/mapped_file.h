#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "base/file.h"

namespace tovrin {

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
  bool is_intact() const;

  // These take a part of the mapping, and are safe to call from several threads.
  static bool is_resident(std::span<const std::byte> part);
  static void start_reading(std::span<const std::byte> part);
  static bool finish_reading(std::span<const std::byte> part);  // false if the disk failed

 private:
  File file_;
  std::byte* data_ = nullptr;
  size_t watch_ = 0;  // its place in the signal handler's list
};

}  // namespace tovrin
