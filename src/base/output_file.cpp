#include "base/output_file.h"

#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace tovrin {

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  const std::filesystem::file_status earlier = status(path_, error);
  target_ = weakly_canonical(path_, error);
  if (!error && (is_regular_file(earlier) || !exists(earlier))) {
    if (exists(earlier) && ::access(path_.c_str(), W_OK) != 0) fail_to_write();  // Renaming would not ask.
    temporary_ = target_.parent_path() / fmt::format(".tovrin-{:08x}.tmp", std::random_device()());
  }
  stream_ = temporary_.empty() ? std::fopen(path_.c_str(), "wb") : std::fopen(temporary_.c_str(), "wbx");
  if (stream_ == nullptr) fail_to_write();
  if (!temporary_.empty() && exists(earlier)) permissions(temporary_, earlier.permissions(), error);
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

void OutputFile::finish() {
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) fail_to_write();
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write();
  finished_ = true;
}

void OutputFile::fail_to_write() const {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot write {}: {}", path_.string(), reason);
}

}  // namespace tovrin
