#include "base/termination.h"

#include <csignal>

namespace tovrin {
namespace {

void handle_termination_with(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGTERM, &action, nullptr);
}

}  // namespace

// The signal's own disposition is the record, so the handler needs no global: once it has come, it is ignored.
void defer_termination() {
  handle_termination_with([](int /*signal*/) { handle_termination_with(SIG_IGN); });
}

void request_termination() { handle_termination_with(SIG_IGN); }

bool is_termination_pending() {
  struct sigaction action = {};
  ::sigaction(SIGTERM, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace tovrin
