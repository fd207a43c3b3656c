#include "backends/gpu/exit_guard.h"

#include <atomic>
#include <cstdlib>

namespace tovrin::gpu {
namespace {

std::atomic<bool> exit_has_begun = false;

}  // namespace

void guard_exit() {
  std::atexit([] { exit_has_begun = true; });
}

bool is_exiting() { return exit_has_begun; }

}  // namespace tovrin::gpu
