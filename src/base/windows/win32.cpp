#include "base/windows/win32.h"

#include <fcntl.h>
#include <io.h>

#include <array>

#include "base/error.h"

namespace tovrin::win32 {

std::wstring widened(std::string_view text) {
  std::wstring wide(text.size(), 0);
  const auto size = static_cast<int>(text.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows
  wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string narrowed(std::wstring_view text) {
  std::string narrow(3 * text.size(), 0);
  narrow.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), narrow.data(),
                                      static_cast<int>(narrow.size()), nullptr, nullptr));
  return narrow;
}

// std::system_category() would give it in the user's code page.
std::string last_error() {
  const DWORD code = ::GetLastError();
  std::array<wchar_t, 512> buffer{};
  const DWORD size = ::FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, code, 0,
                                      buffer.data(), buffer.size(), nullptr);
  const std::string text = narrowed({buffer.data(), size});
  return size == 0 ? fmt::format("error {}", code) : text.substr(0, text.find_last_not_of(". \r\n") + 1);
}

int open_regular_file(const std::filesystem::path& path, std::string_view action, DWORD access, DWORD creation,
                      DWORD flags) {
  HANDLE handle = ::CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                                creation, flags, nullptr);
  std::string reason = "it is not a regular file";
  if (handle == INVALID_HANDLE_VALUE) {
    const std::string refusal = last_error();
    if (std::error_code ignored; !is_directory(path, ignored)) reason = refusal;
  } else {
    if (::GetFileType(handle) == FILE_TYPE_DISK) {
      if (const int descriptor = ::_open_osfhandle(reinterpret_cast<intptr_t>(handle), _O_NOINHERIT); descriptor >= 0) {
        return descriptor;
      }
      reason = "too many files are open";
    }
    ::CloseHandle(handle);
  }
  fail("cannot {} {}: {}", action, path.string(), reason);
}

// NOLINTNEXTLINE(performance-no-int-to-ptr): the C runtime keeps handles as integers
HANDLE handle_of(int descriptor) { return reinterpret_cast<HANDLE>(::_get_osfhandle(descriptor)); }

}  // namespace tovrin::win32
