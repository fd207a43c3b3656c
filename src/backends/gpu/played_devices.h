// `--device-profile`: a real GPU, held to what a named one has, so that its plans and kernels can be tried anywhere.
#pragma once

#include <span>
#include <string_view>

#include "backends/gpu/device.h"

namespace tovrin::gpu {

struct PlayedDevice {
  std::string_view name;
  Features features;
  uint32_t subgroup;
  uint32_t threads;
  uint32_t shared_kib;
  uint32_t vulkan_buffer_mib;
  uint32_t opencl_buffer_mib;
  uint32_t memory_mib;
  Features more_in_opencl = 0;
};

std::span<const PlayedDevice> played_devices();

// The lesser of the two in every respect. With no name, the adapter's own profile.
DeviceProfile masked_profile(const Adapter& adapter, std::string_view name);

}  // namespace tovrin::gpu
