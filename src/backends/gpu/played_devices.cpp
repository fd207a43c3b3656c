#include "backends/gpu/played_devices.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/string_utils.h"

namespace tovrin::gpu {

// From these devices' reports in public bug trackers. Where those are silent or differ, the lesser figure stands.
// `minimal` has no more than Vulkan 1.1 guarantees.
std::span<const PlayedDevice> played_devices() {
  static constexpr PlayedDevice kDevices[] = {
      {"rx6800xt", kSubgroups | kIntegerDot, 32, 1024, 64, 4096, 4096, 16384},
      {"adreno740", kSubgroups | kHalfArithmetic | kImages, 64, 1024, 32, 128, 1024, 8192},
      {"adreno840", kSubgroups | kHalfArithmetic | kImages, 64, 1024, 32, 128, 1024, 12288, kIntegerDot},
      {"mali-g720", kSubgroups | kIntegerDot | kHalfArithmetic, 16, 1024, 32, 256, 256, 8192},
      {"minimal", 0, 1, 128, 16, 128, 128, UINT32_MAX},
  };
  return kDevices;
}

DeviceProfile masked_profile(const Adapter& adapter, std::string_view name) {
  DeviceProfile profile = adapter.profile;
  if (name.empty()) return profile;
  const auto played = std::ranges::find_if(
      played_devices(), [&](const PlayedDevice& device) { return equal_ignoring_case(device.name, name); });
  if (played == played_devices().end()) {
    fail("there is no device profile \"{}\". Use one of: {}", name, fmt::join(device_profile_names(), ", "));
  }

  GpuProfile& gpu = *profile.gpu;
  const bool is_opencl = profile.backend == "opencl";
  profile.features &= played->features | (is_opencl ? played->more_in_opencl : 0);
  profile.memory_bytes = std::min(profile.memory_bytes, uint64_t{played->memory_mib} << 20);
  gpu.played = played->name;
  if (adapter.widest_subgroup > 0) {
    gpu.subgroup = std::clamp(played->subgroup, adapter.narrowest_subgroup, adapter.widest_subgroup);
  }
  if ((profile.features & kSubgroups) == 0) gpu.subgroup = 1;
  gpu.threads = std::min(gpu.threads, played->threads);
  gpu.shared_bytes = std::min(gpu.shared_bytes, played->shared_kib << 10);
  gpu.groups = std::min(gpu.groups, 65535U);
  const uint64_t buffer_mib = is_opencl ? played->opencl_buffer_mib : played->vulkan_buffer_mib;
  gpu.buffer_bytes = std::min(gpu.buffer_bytes, buffer_mib << 20);
  return profile;
}

}  // namespace tovrin::gpu
