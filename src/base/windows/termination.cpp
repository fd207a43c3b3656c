#include "base/termination.h"

#include <atomic>

#include "base/windows/win32.h"

namespace tovrin {
namespace {

std::atomic<bool> is_requested = false;

BOOL WINAPI on_break(DWORD event) {
  if (event != CTRL_BREAK_EVENT) return FALSE;
  request_termination();
  return TRUE;
}

}  // namespace

void defer_termination() { ::SetConsoleCtrlHandler(on_break, TRUE); }

void request_termination() { is_requested = true; }

bool is_termination_pending() { return is_requested; }

}  // namespace tovrin
