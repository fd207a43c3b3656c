#include "base/writable_file.h"

#include <io.h>

#include <algorithm>

#include "base/error.h"
#include "base/windows/win32.h"

namespace tovrin {

WritableFile::WritableFile(std::filesystem::path path)
    : path_(std::move(path)),
      descriptor_(win32::open_regular_file(path_, "write", GENERIC_WRITE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT)) {
  LARGE_INTEGER size{};
  ::GetFileSizeEx(win32::handle_of(descriptor_), &size);
  size_ = size.QuadPart;
}

WritableFile::~WritableFile() { ::_close(descriptor_); }

void WritableFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    OVERLAPPED at_the_end{};
    at_the_end.Offset = at_the_end.OffsetHigh = MAXDWORD;
    auto count = static_cast<DWORD>(std::min<size_t>(bytes.size(), 1 << 30));
    if (::WriteFile(win32::handle_of(descriptor_), bytes.data(), count, &count, &at_the_end) == 0) fail_to_write();
    size_ += count;
    bytes.remove_prefix(count);
  }
}

void WritableFile::clear() {
  FILE_END_OF_FILE_INFO end{};
  if (::SetFileInformationByHandle(win32::handle_of(descriptor_), FileEndOfFileInfo, &end, sizeof end) == 0)
    fail_to_write();
  size_ = 0;
}

void WritableFile::sync() {
  if (::FlushFileBuffers(win32::handle_of(descriptor_)) == 0) fail_to_write();
}

// The first byte, which is what huggingface_hub locks.
bool WritableFile::try_lock() {
  return ::LockFile(win32::handle_of(descriptor_), 0, 0, 1, 0) != 0 || ::GetLastError() != ERROR_LOCK_VIOLATION;
}

void WritableFile::fail_to_write() const {
  const std::string reason = win32::last_error();
  fail("cannot write {}: {}", path_.string(), reason);
}

}  // namespace tovrin
