#pragma once

#include "backends/gpu/device.h"

namespace tovrin::vulkan {

struct DriverOptions {
  bool keeps_statistics = false;  // of each pipeline, where the driver has any
};

// Loads nothing until it is asked for its adapters. It takes the system's loader, or $TOVRIN_VULKAN_LIBRARY. With
// $TOVRIN_VULKAN_VALIDATE, it needs Khronos's validation layer, and the first complaint ends the process.
gpu::Driver driver(DriverOptions options = {});

}  // namespace tovrin::vulkan
