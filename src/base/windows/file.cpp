#include "base/file.h"

#include <io.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/windows/win32.h"

namespace tovrin {
namespace {

constexpr uint64_t kNanosecondsPerTick = 100;

std::optional<FileStamp> stamp_of(HANDLE file) {
  FILE_BASIC_INFO times{};
  LARGE_INTEGER size{};
  if (::GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times) == 0 ||
      ::GetFileSizeEx(file, &size) == 0) {
    return std::nullopt;
  }
  return FileStamp{static_cast<uint64_t>(size.QuadPart), times.LastWriteTime.QuadPart * kNanosecondsPerTick,
                   times.ChangeTime.QuadPart * kNanosecondsPerTick};
}

// The volume, and the file's number on it.
std::optional<std::tuple<DWORD, DWORD, DWORD>> identity_of(HANDLE file) {
  BY_HANDLE_FILE_INFORMATION about{};
  if (::GetFileInformationByHandle(file, &about) == 0) return std::nullopt;
  return std::tuple(about.dwVolumeSerialNumber, about.nFileIndexHigh, about.nFileIndexLow);
}

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  const std::string reason = win32::last_error();
  fail("cannot read {}: {}", path.string(), reason);
}

}  // namespace

// Without FILE_FLAG_OVERLAPPED, threads would read one after the other.
File::File(std::filesystem::path path)
    : path_(std::move(path)),
      descriptor_(win32::open_regular_file(path_, "read", GENERIC_READ, OPEN_EXISTING, FILE_FLAG_OVERLAPPED)) {
  const std::optional<FileStamp> stamp = stamp_of(win32::handle_of(descriptor_));
  if (!stamp) {
    ::_close(descriptor_);
    fail("cannot read {}: its size is unknown", path_.string());
  }
  stamp_ = *stamp;
}

File::~File() { ::_close(descriptor_); }

bool File::was_written() const {
  const std::optional<FileStamp> now = stamp_of(win32::handle_of(descriptor_));
  return !now || now->size != stamp_.size || now->modified != stamp_.modified;
}

bool File::is_at(const std::filesystem::path& path) const {
  try {
    const auto ours = identity_of(win32::handle_of(descriptor_));
    return ours && ours == identity_of(win32::handle_of(File(path).descriptor_));
  } catch (const Error&) {
    return false;
  }
}

void File::read(uint64_t offset, std::span<std::byte> out) const {
  HANDLE file = win32::handle_of(descriptor_);
  const win32::OwnedHandle done(::CreateEventW(nullptr, TRUE, FALSE, nullptr), ::CloseHandle);
  if (!done) fail_to_read(path_);
  while (!out.empty()) {
    OVERLAPPED request{};
    request.Offset = static_cast<DWORD>(offset);
    request.OffsetHigh = static_cast<DWORD>(offset >> 32);
    request.hEvent = done.get();
    auto count = static_cast<DWORD>(std::min<size_t>(out.size(), 1 << 30));
    const bool has_started =
        ::ReadFile(file, out.data(), count, nullptr, &request) != 0 || ::GetLastError() == ERROR_IO_PENDING;
    if (!has_started || ::GetOverlappedResult(file, &request, &count, TRUE) == 0) {
      if (::GetLastError() != ERROR_HANDLE_EOF) fail_to_read(path_);
      count = 0;
    }
    if (count == 0) fail_as_truncated(offset);
    offset += count;
    out = out.subspan(count);
  }
}

std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder, std::error_code& error) {
  std::vector<std::filesystem::path> paths;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace tovrin
