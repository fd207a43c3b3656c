// What the files of this folder share.
#pragma once

#include <windows.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace tovrin::win32 {

// What is not whole characters becomes U+FFFD.
std::wstring widened(std::string_view text);
std::string narrowed(std::wstring_view text);

std::string last_error();

using OwnedHandle = std::unique_ptr<void, decltype(&::CloseHandle)>;

// Returns a descriptor of the C runtime's, or throws "cannot `action` ...". As on POSIX, others may still read, write,
// rename and remove the file.
int open_regular_file(const std::filesystem::path& path, std::string_view action, DWORD access, DWORD creation,
                      DWORD flags);
HANDLE handle_of(int descriptor);

}  // namespace tovrin::win32
