// A model in a global variable is destroyed after the driver that was loaded for it has shut down, and calling the
// driver then crashes. So from the moment that a driver may have gone, its objects are left to the system.
#pragma once

#include <memory>

namespace tovrin::gpu {

// Exit handlers run last to first, so this follows whatever may have made a driver register one.
void guard_exit();

bool is_exiting();

struct DeleteUnlessExiting {
  template <typename Object>
  void operator()(Object* object) const {
    if (!is_exiting()) delete object;
  }
};

template <typename Object>
using UntilExit = std::unique_ptr<Object, DeleteUnlessExiting>;

}  // namespace tovrin::gpu
