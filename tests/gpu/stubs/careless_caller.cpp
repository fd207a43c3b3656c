// careless_caller MODEL DEVICE: runs a model and returns from main without closing it. The session is destroyed after
// the driver's own globals, since it was made before them.
#include <cstdio>

#include "engine/session.h"
#include "formats/checkpoint.h"

namespace {

std::unique_ptr<tovrin::Session> session;

}  // namespace

int main(int /*count*/, char** arguments) try {
  const tovrin::ModelOptions options{.device = arguments[2], .context = 64, .batch = 4};
  session = std::make_unique<tovrin::Session>(
      std::make_shared<tovrin::Model>(tovrin::open_checkpoint(arguments[1]), options));
  session->feed(std::array<tovrin::Token, 3>{1, 2, 3});
  std::puts(session->model().plan().device.backend.c_str());
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
