#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

#include "base/error.h"

namespace tovrin {
namespace {

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot read {}: {}", path.string(), reason);
}

FileStamp stamp_of(const struct stat& status) {
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
  };
#ifdef __APPLE__
  return {static_cast<uint64_t>(status.st_size), nanoseconds(status.st_mtimespec), nanoseconds(status.st_ctimespec)};
#else
  return {static_cast<uint64_t>(status.st_size), nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
#endif
}

}  // namespace

// O_NONBLOCK keeps a named pipe from blocking the open, and means nothing for a regular file.
File::File(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_to_read(path_);
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    fail("cannot read {}: it is not a regular file", path_.string());
  }
  stamp_ = stamp_of(status);
}

File::~File() { ::close(descriptor_); }

// Removing or renaming a file moves `changed` too, and does no harm to those who have it open.
bool File::was_written() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) return true;
  const FileStamp now = stamp_of(status);
  return now.size != stamp_.size || now.modified != stamp_.modified;
}

bool File::is_at(const std::filesystem::path& path) const {
  struct stat ours{};
  struct stat named{};
  return ::fstat(descriptor_, &ours) == 0 && ::stat(path.c_str(), &named) == 0 && ours.st_dev == named.st_dev &&
         ours.st_ino == named.st_ino;
}

void File::read(uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = ::pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read(path_);
    if (count == 0) fail_as_truncated(offset);
    offset += static_cast<uint64_t>(count);
    out = out.subspan(static_cast<size_t>(count));
  }
}

// libstdc++'s directory_iterator aborts if an allocation fails.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder, std::error_code& error) {
  std::vector<std::filesystem::path> paths;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  while (stream) {
    errno = 0;
    const dirent* const entry = readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") paths.push_back(folder / name);
  }
  error.assign(errno, std::generic_category());
  std::ranges::sort(paths);
  return paths;
}

}  // namespace tovrin
