// Stands in for the driver when TOVRIN_OPENCL is off.
#include "backends/opencl/driver.h"

#if !TOVRIN_OPENCL
tovrin::gpu::Driver tovrin::opencl::driver(DriverOptions /*options*/) {
  return {"opencl", []() -> std::vector<gpu::Adapter> { throw DeviceError("this build was made without OpenCL"); }};
}
#endif
