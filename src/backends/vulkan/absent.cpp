// Stands in for the rest of this folder when TOVRIN_VULKAN is off.
#include "backends/vulkan/driver.h"

#if !TOVRIN_VULKAN
tovrin::gpu::Driver tovrin::vulkan::driver(DriverOptions /*options*/) {
  return {"vulkan", []() -> std::vector<gpu::Adapter> { throw DeviceError("this build was made without Vulkan"); }};
}
#endif
