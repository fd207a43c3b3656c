#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/string_utils.h"

namespace tovrin {
namespace {

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot read {}: {}", path.string(), reason);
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
  size_ = static_cast<uint64_t>(status.st_size);
}

File::~File() { ::close(descriptor_); }

void File::read(uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = ::pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read(path_);
    if (count == 0) fail("{} ends before byte {}: it is truncated. Download it again", path_.string(), offset + 1);
    offset += static_cast<uint64_t>(count);
    out = out.subspan(static_cast<size_t>(count));
  }
}

std::string read_file(const std::filesystem::path& path, uint64_t limit_bytes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!stream) fail_to_read(path);
  std::string bytes;
  std::array<char, 16384> chunk{};
  while (std::feof(stream.get()) == 0) {
    bytes.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), stream.get()));
    if (std::ferror(stream.get()) != 0) fail_to_read(path);
    if (bytes.size() > limit_bytes) fail("{} is larger than the limit of {}", path.string(), format_bytes(limit_bytes));
  }
  return bytes;
}

}  // namespace tovrin
