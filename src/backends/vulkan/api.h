// Vulkan-Hpp, with every function found at run time.
#pragma once

#define VK_NO_PROTOTYPES
#define VULKAN_HPP_ENABLE_DYNAMIC_LOADER_TOOL 0
#define VULKAN_HPP_NO_CONSTRUCTORS
#define VULKAN_HPP_NO_SETTERS
#define VULKAN_HPP_NO_SMART_HANDLE
#define VULKAN_HPP_NO_SPACESHIP_OPERATOR
#include <vulkan/vulkan_raii.hpp>

#include <memory>

#include "backends/vulkan/driver.h"

namespace tovrin::vulkan {

// Runs `work`, and turns the driver's errors into ours.
template <typename Work>
decltype(auto) guarded(std::string_view action, const Work& work) {
  try {
    return work();
  } catch (const vk::DeviceLostError&) {
    throw DeviceLost("the GPU was lost");
  } catch (const vk::SystemError& error) {
    throw DeviceError(fmt::format("the Vulkan driver could not {} ({})", action, error.code().message()));
  }
}

struct Instance {
  explicit Instance(DriverOptions driver_options);

  DriverOptions options;
  bool validates;
  vk::raii::Context context;
  uint32_t version;
  vk::raii::Instance handle;
  vk::raii::DebugUtilsMessengerEXT messenger = nullptr;
};

// What opening a device needs to know, beyond its profile.
struct Hardware {
  std::shared_ptr<const Instance> instance;
  vk::raii::PhysicalDevice handle;
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  std::vector<const char*> extensions;  // those that we use wherever they exist
  bool pins_subgroups = false;
  bool keeps_statistics = false;
};

inline constexpr const char* kMatrixExtension = "VK_KHR_cooperative_matrix";

std::shared_ptr<gpu::Device> open_device(const Hardware& hardware, const DeviceProfile& profile,
                                         std::span<const std::byte> pipelines);

}  // namespace tovrin::vulkan
