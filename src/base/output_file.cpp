#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

namespace tovrin {
namespace {

constexpr std::string_view kTemporaryPrefix = ".tovrin-";
constexpr std::string_view kTemporarySuffix = ".tmp";

// The only way for an ordinary user to give a nameless file a name.
bool give_name(int descriptor, const std::filesystem::path& name) {
  const std::string open_file = fmt::format("/proc/self/fd/{}", descriptor);
  return ::linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  const std::filesystem::file_status earlier = status(path_, error);
  target_ = weakly_canonical(path_, error);
  if (!error && (is_regular_file(earlier) || !exists(earlier))) {
    if (exists(earlier) && ::access(path_.c_str(), W_OK) != 0) fail_to_write();  // Renaming would not ask.
    temporary_ =
        target_.parent_path() / fmt::format("{}{:08x}{}", kTemporaryPrefix, std::random_device()(), kTemporarySuffix);
    stream_ = open_nameless();
    is_nameless_ = stream_ != nullptr;
  }
  if (!is_nameless_)
    stream_ = temporary_.empty() ? std::fopen(path_.c_str(), "wb") : std::fopen(temporary_.c_str(), "wbx");
  if (stream_ == nullptr) fail_to_write();
  if (!temporary_.empty() && exists(earlier)) ::fchmod(::fileno(stream_), static_cast<mode_t>(earlier.permissions()));
}

std::FILE* OutputFile::open_nameless() const {
#ifdef O_TMPFILE
  const std::filesystem::path folder = temporary_.has_parent_path() ? temporary_.parent_path() : ".";
  const auto create = [&] { return ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666); };

  // Android makes nameless files, but forbids the link. A file can get its name only once, so another tries it first.
  const int trial = create();
  if (trial < 0) return nullptr;
  const bool can_be_named = give_name(trial, temporary_) && ::unlink(temporary_.c_str()) == 0;
  ::close(trial);
  const int descriptor = can_be_named ? create() : -1;
  if (descriptor < 0) return nullptr;
  if (std::FILE* stream = ::fdopen(descriptor, "wb")) return stream;
  ::close(descriptor);
#endif
  return nullptr;
}

bool OutputFile::is_temporary(const std::filesystem::path& path) {
  return path.filename().string().starts_with(kTemporaryPrefix) && path.extension() == kTemporarySuffix;
}

OutputFile::~OutputFile() {
  if (finished_) return;
  if (stream_ != nullptr) std::fclose(stream_);
  std::error_code ignored;
  if (!temporary_.empty()) remove(temporary_, ignored);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) fail_to_write();
}

void OutputFile::start_sync() {
  if (std::fflush(stream_) != 0) fail_to_write();
#ifdef __linux__
  ::sync_file_range(::fileno(stream_), 0, 0, SYNC_FILE_RANGE_WRITE);
#endif
}

void OutputFile::sync() {
  if (std::fflush(stream_) != 0 || (::fsync(::fileno(stream_)) != 0 && errno != EINVAL)) fail_to_write();
}

void OutputFile::finish() {
  if (is_nameless_ && !give_name(::fileno(stream_), temporary_)) fail_to_write();
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) fail_to_write();
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write();
  finished_ = true;
}

void OutputFile::fail_to_write() const {
  const std::string reason = std::generic_category().message(errno);
  throw WriteError(fmt::format("cannot write {}: {}", path_.string(), reason));
}

}  // namespace tovrin
