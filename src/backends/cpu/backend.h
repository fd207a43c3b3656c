#pragma once

#include <memory>
#include <string_view>

#include "backends/backend.h"

namespace tovrin::cpu {

// Uses no more than `instruction_set`, or everything that the CPU has if it is empty. 0 threads asks for the default.
std::unique_ptr<Backend> open_backend(std::string_view instruction_set, size_t threads);

}  // namespace tovrin::cpu
