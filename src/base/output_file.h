#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <span>

#include "base/error.h"

namespace tovrin {

class WriteError : public Error {
 public:
  using Error::Error;
};

// A file, device or pipe that is written from start to end. A regular file takes the place of an earlier one only when
// it is finished. Until then it has no name, so that even a kill leaves nothing behind, or a temporary one on a file
// system that insists.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  static bool is_temporary(const std::filesystem::path& path);

  // All of these throw WriteError.
  void write(std::span<const std::byte> bytes);
  void start_sync();  // sets the disk to work
  void sync();        // returns once the bytes are on it
  void finish();

 private:
  [[noreturn]] void fail_to_write() const;  // for the reason in errno
  [[noreturn]] void fail_to_write(std::string_view reason) const;

  std::filesystem::path path_;
  std::filesystem::path target_;     // `path_` with its links followed
  std::filesystem::path temporary_;  // empty for a device or pipe
  std::FILE* stream_ = nullptr;
  bool is_nameless_ = false;
  bool finished_ = false;
};

}  // namespace tovrin
