#pragma once

#include <memory>

#include "backends/backend.h"

namespace tovrin::reference {

// Plain scalar code on one thread, with sums in double precision. Every other kernel is tested against it.
std::unique_ptr<Backend> open_backend();

}  // namespace tovrin::reference
