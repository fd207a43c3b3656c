#include "backends/device_profile.h"

#include <fmt/format.h>

#include "base/string_utils.h"

namespace tovrin {

std::string describe(const DeviceProfile& device) {
  if (!device.gpu) {
    return fmt::format("{}: {}, {}, {} thread{}", device.backend, device.name, device.instruction_set, device.threads,
                       device.threads == 1 ? "" : "s");
  }
  const GpuProfile& gpu = *device.gpu;
  const auto [m, n, k] = gpu.matrix_shape;
  return fmt::format(
      "{}: {}{} ({}), {} free, {}, {}, {}{}{}, {} KiB shared", device.backend, device.name,
      gpu.played.empty() ? "" : " as " + gpu.played, gpu.driver, format_bytes(device.memory_bytes),
      (device.features & kSubgroups) != 0 ? fmt::format("subgroups of {}", gpu.subgroup) : "no subgroups",
      (device.features & kIntegerDot) != 0 ? "integer dot" : "no integer dot",
      (device.features & kMatrices) != 0 ? fmt::format("{}x{}x{} matrices", m, n, k) : "no matrices",
      (device.features & kHalfArithmetic) != 0 ? ", fp16" : "", (device.features & kImages) != 0 ? ", images" : "",
      gpu.shared_bytes >> 10);
}

}  // namespace tovrin
