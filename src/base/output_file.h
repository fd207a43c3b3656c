#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <span>

namespace tovrin {

// A file, device or pipe that is written from start to end. A regular file is written under another name, and
// takes the place of an earlier one only when it is finished.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  void finish();

 private:
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_;
  std::filesystem::path target_;     // `path_` with its links followed
  std::filesystem::path temporary_;  // empty for a device or pipe
  std::FILE* stream_ = nullptr;
  bool finished_ = false;
};

}  // namespace tovrin
