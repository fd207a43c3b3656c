#pragma once

#include <functional>

#include "backends/gpu/device.h"
#include "backends/opencl/dialect.h"

namespace tovrin::opencl {

struct DriverOptions {
  // So that a device can stand in for another vendor's: one may change what it reports, and add to every program.
  std::function<void(Abilities&)> edit_abilities;
  std::string preamble;
};

// Loads nothing until it is asked for its adapters. It takes the first of the system's libraries that has a platform,
// or $TOVRIN_OPENCL_LIBRARY. With $TOVRIN_OPENCL_VALIDATE, new buffers are filled with NaN.
gpu::Driver driver(DriverOptions options = {});

}  // namespace tovrin::opencl
