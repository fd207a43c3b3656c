#include "base/terminal.h"

#include <algorithm>
#include <array>

#include "base/windows/win32.h"

// This needs windows.h first.
#include <shellapi.h>

namespace tovrin {
namespace {

constexpr size_t kMostBytesAtOnce = 1 << 30;

HANDLE standard_handle(Stream stream) {
  constexpr std::array kNames{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
  return ::GetStdHandle(kNames.at(static_cast<size_t>(stream)));
}

// A console takes and gives UTF-16, whatever its code page.
void write_console(Stream stream, std::string_view text) {
  const std::wstring wide = win32::widened(text);
  for (std::wstring_view rest = wide; !rest.empty();) {
    DWORD count = 0;
    if (::WriteConsoleW(standard_handle(stream), rest.data(), rest.size(), &count, nullptr) == 0) {
      fail_to_use(stream, win32::last_error());
    }
    rest.remove_prefix(count);
  }
}

// Empty if it starts with Ctrl-Z or Ctrl-D. Ctrl-C drops what was typed.
std::string read_console_line() {
  std::wstring line;
  std::array<wchar_t, 8192> part{};
  while (!line.ends_with(L'\n')) {
    DWORD count = 0;
    ::SetLastError(0);
    const bool has_read =
        ::ReadConsoleW(standard_handle(Stream::kInput), part.data(), part.size(), &count, nullptr) != 0;
    if (::GetLastError() == ERROR_OPERATION_ABORTED) return "\n";
    if (!has_read) fail_to_use(Stream::kInput, win32::last_error());
    if (count == 0) break;
    line.append(part.data(), count);
  }
  std::erase(line, L'\r');
  return line.starts_with(L'\x1a') || line.starts_with(L'\x04') ? "" : win32::narrowed(line);
}

// The handler runs on a thread of the system's, and takes no argument of ours.
HANDLE presses() {
  static HANDLE semaphore = ::CreateSemaphoreW(nullptr, 0, MAXLONG, nullptr);
  return semaphore;
}

BOOL WINAPI on_ctrl_c(DWORD event) { return event == CTRL_C_EVENT ? ::ReleaseSemaphore(presses(), 1, nullptr) : FALSE; }

}  // namespace

void prepare_standard_streams() {
  ::SetErrorMode(SEM_FAILCRITICALERRORS);  // or a driver that lacks a library would open a dialog
  for (const Stream stream : {Stream::kOutput, Stream::kError}) {
    if (DWORD mode = 0; ::GetConsoleMode(standard_handle(stream), &mode) != 0) {
      ::SetConsoleMode(standard_handle(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
  }
}

std::vector<std::string> program_arguments(int count, char** /*given*/) {
  const std::unique_ptr<wchar_t*, decltype(&::LocalFree)> wide(::CommandLineToArgvW(::GetCommandLineW(), &count),
                                                               ::LocalFree);
  if (!wide) throw std::bad_alloc();
  std::vector<std::string> arguments;
  for (int i = 1; i < count; ++i) arguments.push_back(win32::narrowed(wide.get()[i]));
  return arguments;
}

bool is_terminal(Stream stream) {
  DWORD mode = 0;
  return ::GetConsoleMode(standard_handle(stream), &mode) != 0;
}

bool is_smart_terminal(Stream stream) {
  DWORD mode = 0;
  return ::GetConsoleMode(standard_handle(stream), &mode) != 0 && (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

size_t terminal_columns(Stream stream) {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (::GetConsoleScreenBufferInfo(standard_handle(stream), &screen) == 0) return 80;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

void write_stream(Stream stream, std::string_view bytes) {
  if (is_terminal(stream)) return write_console(stream, bytes);
  while (!bytes.empty()) {
    DWORD count = 0;
    if (::WriteFile(standard_handle(stream), bytes.data(), std::min(bytes.size(), kMostBytesAtOnce), &count, nullptr) ==
        0) {
      const DWORD error = ::GetLastError();
      if (error == ERROR_NO_DATA || error == ERROR_BROKEN_PIPE || error == ERROR_PIPE_NOT_CONNECTED) throw BrokenPipe();
      fail_to_use(stream, win32::last_error());
    }
    bytes.remove_prefix(count);
  }
}

bool has_unread_input() {
  HANDLE input = standard_handle(Stream::kInput);
  if (::GetFileType(input) == FILE_TYPE_DISK) {
    LARGE_INTEGER size{};
    LARGE_INTEGER place{};
    return ::GetFileSizeEx(input, &size) != 0 && ::SetFilePointerEx(input, {}, &place, FILE_CURRENT) != 0 &&
           place.QuadPart < size.QuadPart;
  }
  DWORD count = 0;
  return ::PeekNamedPipe(input, nullptr, 0, nullptr, &count, nullptr) != 0 && count != 0;
}

size_t read_input(std::span<char> bytes) {
  if (is_terminal(Stream::kInput)) {
    static std::string unread;
    if (unread.empty()) unread = read_console_line();
    const size_t count = unread.copy(bytes.data(), bytes.size());
    unread.erase(0, count);
    return count;
  }
  DWORD count = 0;
  if (::ReadFile(standard_handle(Stream::kInput), bytes.data(), std::min(bytes.size(), kMostBytesAtOnce), &count,
                 nullptr) == 0 &&
      ::GetLastError() != ERROR_BROKEN_PIPE && ::GetLastError() != ERROR_HANDLE_EOF) {
    fail_to_use(Stream::kInput, win32::last_error());
  }
  return count;
}

Interrupts::Interrupts() {
  if (presses() == nullptr) fail("cannot watch for Ctrl-C: {}", win32::last_error());
  ::SetConsoleCtrlHandler(on_ctrl_c, TRUE);
  watcher_ = std::thread(&Interrupts::watch, this);
}

Interrupts::~Interrupts() {
  closing_ = true;
  on_ctrl_c(CTRL_C_EVENT);
  watcher_.join();
}

void Interrupts::watch() {
  while (::WaitForSingleObject(presses(), INFINITE) == WAIT_OBJECT_0 && !closing_) press();
}

}  // namespace tovrin
