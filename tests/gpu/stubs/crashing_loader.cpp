// A Vulkan loader that kills whoever calls it.
#include <csignal>

extern "C" void vkGetInstanceProcAddr() { std::raise(SIGKILL); }  // NOLINT(readability-identifier-naming)
