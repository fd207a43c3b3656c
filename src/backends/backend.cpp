#include "backends/backend.h"

#include <bit>

#include "backends/cpu/backend.h"
#include "backends/cpu/kernel_table.h"
#include "backends/gpu/backend.h"
#include "backends/gpu/played_devices.h"
#include "backends/opencl/driver.h"
#include "backends/reference/backend.h"
#include "backends/vulkan/driver.h"
#include "base/error.h"
#include "base/string_utils.h"

namespace tovrin {
namespace {

std::array<gpu::Driver, 2> gpu_drivers() { return {vulkan::driver(), opencl::driver()}; }

// Most GPUs have both drivers, and Vulkan's reaches more of them. Adreno, which wants images, is the exception.
std::unique_ptr<Backend> open_best_gpu(const DeviceRequest& request) {
  std::unique_ptr<Backend> best;
  const auto merit = [](const DeviceProfile& device) { return std::pair(device.gpu->kind, device.features & kImages); };
  for (const gpu::Driver& driver : gpu_drivers()) {
    if (best && best->profile().gpu->kind == GpuKind::kDiscrete) break;
    std::unique_ptr<Backend> next = gpu::open_best(driver, request);
    if (next && (!best || merit(next->profile()) > merit(best->profile()))) best = std::move(next);
  }
  return best;
}

}  // namespace

std::chrono::nanoseconds Executor::time(const Batch& batch, const Op& op) {
  const auto start = std::chrono::steady_clock::now();
  run(batch, {&op, 1});
  return std::chrono::steady_clock::now() - start;
}

void Executor::write(ValueId /*value*/, std::span<const float> /*rows*/) {
  fail("this device cannot share a model with another");
}

StatePort& Executor::state_port() { fail("this device cannot take turns with another"); }

bool Executor::is_finite(const Batch& batch, ValueId value) {
  // Only an exponent of all ones carries into the sign bit. With no early exit, the loop vectorises.
  uint32_t carries = 0;
  for (const float x : read(batch, value)) carries |= (std::bit_cast<uint32_t>(x) & 0x7f800000U) + 0x00800000U;
  return carries >> 31 == 0;
}

std::unique_ptr<Backend> open_backend(const DeviceRequest& request) {
  const std::string device = request.device.empty() ? "auto" : to_lower(request.device);
  if (device == "reference") return reference::open_backend();
  if (device == "auto") {
    if (std::unique_ptr<Backend> backend = open_best_gpu(request)) return backend;
  }
  if (device == "auto" || device == "cpu") return cpu::open_backend(request, cpu::instruction_sets());
  for (const gpu::Driver& driver : gpu_drivers()) {
    if (device.substr(0, device.find(':')) == driver.name) return gpu::open_named(driver, request);
  }
  fail("there is no device \"{}\" in this build. Use --device auto, cpu, vulkan[:N], opencl[:N] or reference",
       request.device);
}

std::vector<std::string> gpu_driver_names() {
  std::vector<std::string> names;
  for (const gpu::Driver& driver : gpu_drivers()) names.push_back(driver.name);
  return names;
}

std::vector<std::unique_ptr<Backend>> open_gpus(const DeviceRequest& request) {
  std::vector<std::unique_ptr<Backend>> backends;
  for (const gpu::Driver& driver : gpu_drivers()) {
    if (driver.name != request.device) continue;
    for (const gpu::Adapter& adapter : gpu::find_adapters(driver, request.notify))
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
