#include "base/output_file.h"

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace tovrin {

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)), stream_(std::fopen(path_.c_str(), "wb")) {
  if (stream_ == nullptr) fail_to_write();
}

OutputFile::~OutputFile() {
  if (finished_) return;
  if (stream_ != nullptr) std::fclose(stream_);
  std::error_code ignored;
  if (is_regular_file(symlink_status(path_, ignored))) remove(path_, ignored);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) fail_to_write();
}

void OutputFile::finish() {
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) fail_to_write();
  finished_ = true;
}

void OutputFile::fail_to_write() const {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot write {}: {}", path_.string(), reason);
}

}  // namespace tovrin
