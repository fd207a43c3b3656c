#include "base/writable_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace tovrin {

WritableFile::WritableFile(std::filesystem::path path)
    : path_(std::move(path)),
      descriptor_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666)) {
  if (descriptor_ < 0) fail_to_write();
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    fail("cannot write {}: it is not a regular file", path_.string());
  }
  size_ = static_cast<uint64_t>(status.st_size);
}

WritableFile::~WritableFile() { ::close(descriptor_); }

void WritableFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_write();
    size_ += static_cast<uint64_t>(count);
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

void WritableFile::clear() {
  if (::ftruncate(descriptor_, 0) != 0) fail_to_write();
  size_ = 0;
}

void WritableFile::sync() {
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_to_write();
}

// On a file system that has no locks, everyone gets the lock.
bool WritableFile::try_lock() {
  return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || (errno != EWOULDBLOCK && errno != EINTR);
}

void WritableFile::fail_to_write() const {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot write {}: {}", path_.string(), reason);
}

}  // namespace tovrin
