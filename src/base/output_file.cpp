#include "base/output_file.h"

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "base/os.h"

namespace tovrin {
namespace {

constexpr std::string_view kTemporaryPrefix = ".tovrin-";
constexpr std::string_view kTemporarySuffix = ".tmp";

}  // namespace

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  const std::filesystem::file_status earlier = status(path_, error);
  target_ = weakly_canonical(path_, error);
  if (!error && (is_regular_file(earlier) || !exists(earlier))) {
    if (exists(earlier) && !os::may_write(path_)) fail_to_write();  // Renaming would not ask.
    temporary_ =
        target_.parent_path() / fmt::format("{}{:08x}{}", kTemporaryPrefix, std::random_device()(), kTemporarySuffix);
    stream_ = os::open_nameless(temporary_);
    is_nameless_ = stream_ != nullptr;
  }
  if (!is_nameless_) stream_ = temporary_.empty() ? os::open_stream(path_, "wb") : os::open_stream(temporary_, "wbx");
  if (stream_ == nullptr) fail_to_write();
  if (!temporary_.empty() && exists(earlier)) os::set_permissions(stream_, earlier.permissions());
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
  os::start_sync(stream_);
}

void OutputFile::sync() {
  if (std::fflush(stream_) != 0 || !os::sync(stream_)) fail_to_write();
}

void OutputFile::finish() {
  if (is_nameless_ && !os::give_name(stream_, temporary_)) fail_to_write();
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) fail_to_write();
  std::error_code error;
  if (!temporary_.empty()) rename(temporary_, target_, error);
  if (error) fail_to_write(error.message());
  finished_ = true;
}

void OutputFile::fail_to_write() const { fail_to_write(std::generic_category().message(errno)); }

void OutputFile::fail_to_write(std::string_view reason) const {
  throw WriteError(fmt::format("cannot write {}: {}", path_.string(), reason));
}

}  // namespace tovrin
