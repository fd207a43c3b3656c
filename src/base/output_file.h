#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <span>

namespace tovrin {

// A file, device or pipe that is written from start to end. A regular file that is never finished is removed.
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
  std::FILE* stream_;
  bool finished_ = false;
};

}  // namespace tovrin
