#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace tovrin {

// Differs once a file has been written to or replaced. Times are in nanoseconds.
struct FileStamp {
  uint64_t size = 0;
  uint64_t modified = 0;
  uint64_t changed = 0;  // which, unlike `modified`, no program can set back

  bool operator==(const FileStamp&) const = default;
};

// A regular file, open for reading. It is read rather than mapped: a file that shrinks or a failing disk is then an
// error instead of SIGBUS, and source pages never count as our memory.
class File {
 public:
  explicit File(std::filesystem::path path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return stamp_.size; }
  const FileStamp& stamp() const { return stamp_; }  // when it was opened
  int descriptor() const { return descriptor_; }

  bool was_written() const;                             // since it was opened
  bool is_at(const std::filesystem::path& path) const;  // and not replaced or removed

  // Fills `out` or throws. Safe to call from several threads.
  void read(uint64_t offset, std::span<std::byte> out) const;

 private:
  [[noreturn]] void fail_as_truncated(uint64_t offset) const;

  std::filesystem::path path_;
  int descriptor_;
  FileStamp stamp_;
};

// Sorted. The second gives what it could read, instead of throwing.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder, std::error_code& error);

// The bytes of a file or pipe, refusing more than `limit_bytes`.
std::string read_file(const std::filesystem::path& path, uint64_t limit_bytes);

}  // namespace tovrin
