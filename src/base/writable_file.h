#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace tovrin {

// A file that grows at its end. It is created if it is missing, and keeps what it holds otherwise.
class WritableFile {
 public:
  explicit WritableFile(std::filesystem::path path);
  WritableFile(const WritableFile&) = delete;
  WritableFile& operator=(const WritableFile&) = delete;
  ~WritableFile();

  uint64_t size() const { return size_; }

  void append(std::string_view bytes);
  void clear();
  // Returns once the bytes are on the disk, so that a power cut after a rename cannot leave a hollow file.
  void sync();

  // Takes the file's lock unless another holds it. It is released on destruction. On Windows, nothing else can read the
  // file until then.
  bool try_lock();

 private:
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_;
  int descriptor_;
  uint64_t size_ = 0;
};

}  // namespace tovrin
