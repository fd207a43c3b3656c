#include "base/os.h"

#include <fmt/format.h>
#include <io.h>

#include <array>
#include <bit>
#include <vector>

#include "base/error.h"
#include "base/local_time.h"
#include "base/windows/win32.h"

namespace tovrin {
namespace os {
namespace {

// Has `fill` write a text of up to Windows' limit for paths and variables. It returns the length.
template <typename Fill>
std::string filled_text(Fill fill) {
  constexpr DWORD kMost = 32768;
  std::wstring text(kMost, 0);
  text.resize(fill(text.data(), kMost));
  return win32::narrowed(text);
}

}  // namespace

std::string variable(const char* name) {
  const std::wstring wide = win32::widened(name);
  return filled_text([&](wchar_t* text, DWORD size) { return ::GetEnvironmentVariableW(wide.c_str(), text, size); });
}

// As for Python, and so for huggingface_hub, HOME does not count.
std::filesystem::path home_folder() { return variable("USERPROFILE"); }

std::filesystem::path program_path() {
  return filled_text([](wchar_t* text, DWORD size) { return ::GetModuleFileNameW(nullptr, text, size); });
}

// GetVersionEx would give the newest version that the program's manifest names.
std::string description() {
  OSVERSIONINFOW version{.dwOSVersionInfoSize = sizeof version};
  void* const library = ::GetModuleHandleW(L"ntdll.dll");
  reinterpret_cast<LONG (*)(OSVERSIONINFOW*)>(find_symbol(library, "RtlGetVersion"))(&version);
  return fmt::format("Windows {}.{}.{} x86_64{}", version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber,
                     find_symbol(library, "wine_get_version") != nullptr ? ", played by Wine" : "");
}

std::string cpu_name() {
  std::array<wchar_t, 128> name{};
  DWORD bytes = sizeof name;
  const LSTATUS status = ::RegGetValueW(HKEY_LOCAL_MACHINE, LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                                        L"ProcessorNameString", RRF_RT_REG_SZ, nullptr, name.data(), &bytes);
  const std::string padded = win32::narrowed(name.data());
  return status == ERROR_SUCCESS ? padded.substr(0, padded.find_last_not_of(' ') + 1) : "CPU";
}

// Within this process's group of up to 64.
size_t first_cpu_of_core(size_t cpu) {
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(1024);
  auto bytes = static_cast<DWORD>(parts.size() * sizeof parts[0]);
  if (cpu >= 64 || ::GetLogicalProcessorInformation(parts.data(), &bytes) == 0) return cpu;
  parts.resize(bytes / sizeof parts[0]);
  for (const auto& part : parts) {
    if (part.Relationship == RelationProcessorCore && (part.ProcessorMask >> cpu & 1) != 0) {
      return std::countr_zero(part.ProcessorMask);
    }
  }
  return cpu;
}

// Windows promises no more than it can back, even of pages that are never touched.
uint64_t memory_bytes() {
  MEMORYSTATUSEX status{.dwLength = sizeof status};
  ::GlobalMemoryStatusEx(&status);
  return std::min(status.ullAvailPhys, status.ullAvailPageFile);
}

void share_one_heap() {}

bool may_write(const std::filesystem::path& path) { return ::_waccess(path.c_str(), W_OK) == 0; }

// msvcrt.dll, which Debian's MinGW uses, knows no "x".
std::FILE* open_stream(const std::filesystem::path& path, const char* mode) {
  std::wstring letters = win32::widened(mode);
  std::erase(letters, L'x');
  return ::_wfopen(path.c_str(), letters.c_str());
}

void set_permissions(std::FILE* /*stream*/, std::filesystem::perms /*permissions*/) {}

void start_sync(std::FILE* /*stream*/) {}

bool sync(std::FILE* stream) {
  const int descriptor = ::_fileno(stream);
  return ::GetFileType(win32::handle_of(descriptor)) != FILE_TYPE_DISK || ::_commit(descriptor) == 0;
}

std::FILE* open_nameless(const std::filesystem::path& /*name*/) { return nullptr; }

bool give_name(std::FILE* /*stream*/, const std::filesystem::path& /*name*/) { return false; }

// Never from the current folder, which may be that of a downloaded model.
void* open_library(const std::string& name) {
  return ::LoadLibraryExW(std::filesystem::path(name).make_preferred().c_str(), nullptr,
                          LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(library), name));
}

std::string library_problem() { return win32::last_error(); }

}  // namespace os

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  if (::localtime_s(&parts, &now) != 0) fail("cannot read the local time; check the system's clock");
  return parts;
}

}  // namespace tovrin
