#include "backends/backend.h"

#include <bit>

#include "backends/cpu/backend.h"
#include "backends/cpu/kernel_table.h"
#include "backends/gpu/backend.h"
#include "backends/gpu/played_devices.h"
#include "backends/reference/backend.h"
#include "backends/vulkan/driver.h"
#include "base/error.h"
#include "base/string_utils.h"

namespace tovrin {

std::chrono::nanoseconds Executor::time(const Batch& batch, const Op& op) {
  const auto start = std::chrono::steady_clock::now();
  run(batch, {&op, 1});
  return std::chrono::steady_clock::now() - start;
}

void Executor::write(ValueId /*value*/, std::span<const float> /*rows*/) {
  fail("this device cannot share a model with another");
}

bool Executor::is_finite(const Batch& batch, ValueId value) {
  // Only an exponent of all ones carries into the sign bit. With no early exit, the loop vectorises.
  uint32_t carries = 0;
  for (const float x : read(batch, value)) carries |= (std::bit_cast<uint32_t>(x) & 0x7f800000U) + 0x00800000U;
  return carries >> 31 == 0;
}

std::unique_ptr<Backend> open_backend(const DeviceRequest& request) {
  const std::string device = to_lower(request.device);
  if (device == "reference") return reference::open_backend();
  if (device == "auto") {
    if (std::unique_ptr<Backend> backend = gpu::open_best(vulkan::driver(), request)) return backend;
  }
  if (device == "auto" || device == "cpu") return cpu::open_backend(request, cpu::instruction_sets());
  if (device == "vulkan" || device.starts_with("vulkan:")) return gpu::open_named(vulkan::driver(), request);
  fail("there is no device \"{}\" in this build. Use --device auto, cpu, vulkan[:N] or reference", request.device);
}

std::vector<std::unique_ptr<Backend>> open_gpus(const DeviceRequest& request) {
  std::vector<std::unique_ptr<Backend>> backends;
  for (const gpu::Adapter& adapter : gpu::find_adapters(vulkan::driver(), request.notify)) {
    backends.push_back(gpu::open_adapter(adapter, request));
  }
  return backends;
}

std::vector<std::string_view> device_profile_names() {
  std::vector<std::string_view> names;
  for (const gpu::PlayedDevice& device : gpu::played_devices()) names.push_back(device.name);
  return names;
}

std::vector<std::string_view> instruction_set_names() {
  std::vector<std::string_view> names;
  for (const cpu::InstructionSet& set : cpu::instruction_sets()) names.push_back(set.name);
  return names;
}

}  // namespace tovrin
