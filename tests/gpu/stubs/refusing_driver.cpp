// An OpenCL driver that lists one phone's GPU, and then will not open it.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cstdlib>
#include <cstring>

namespace {

template <typename Handle>
cl_int list_one(Handle* handles, cl_uint* count) {
  static char thing;
  if (handles != nullptr) *handles = reinterpret_cast<Handle>(&thing);
  if (count != nullptr) *count = 1;
  return CL_SUCCESS;
}

struct Reply {
  size_t room;
  void* to;
  size_t* bytes;

  template <typename Value>
  cl_int operator()(const Value& value) const {
    if (bytes != nullptr) *bytes = sizeof value;
    if (to != nullptr && room < sizeof value) return CL_INVALID_VALUE;
    if (to != nullptr) std::memcpy(to, &value, sizeof value);
    return CL_SUCCESS;
  }
};

}  // namespace

// NOLINTBEGIN(readability-*, misc-use-internal-linkage)
cl_int clGetPlatformIDs(cl_uint, cl_platform_id* platforms, cl_uint* count) { return list_one(platforms, count); }

cl_int clGetDeviceIDs(cl_platform_id, cl_device_type, cl_uint, cl_device_id* devices, cl_uint* count) {
  return list_one(devices, count);
}

cl_int clGetPlatformInfo(cl_platform_id, cl_platform_info, size_t room, void* to, size_t* bytes) {
  return Reply{room, to, bytes}("Stub");
}

cl_int clGetDeviceInfo(cl_device_id, cl_device_info question, size_t room, void* to, size_t* bytes) {
  const Reply reply{room, to, bytes};
  const size_t sides[] = {256, 256, 256};
  switch (question) {
    case CL_DEVICE_NAME:
      return reply("Stub GPU");
    case CL_DEVICE_VERSION:
      return reply("OpenCL 1.2 stub");
    case CL_DEVICE_EXTENSIONS:
      return reply("cl_khr_fp16 cl_qcom_dot_product8");
    case CL_DEVICE_TYPE:
      return reply(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_ENDIAN_LITTLE:
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
      return reply(cl_bool{CL_TRUE});
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
      return reply(sides[0]);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
      return reply(sides);
    case CL_DEVICE_LOCAL_MEM_SIZE:
      return reply(cl_ulong{32} << 10);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
      return reply(cl_ulong{1} << 30);
    default:
      return CL_INVALID_VALUE;
  }
}

cl_context clCreateContext(const cl_context_properties*, cl_uint, const cl_device_id*,
                           void(CL_CALLBACK*)(const char*, const void*, size_t, void*), void*, cl_int* status) {
  *status = CL_OUT_OF_RESOURCES;
  return nullptr;
}

// The rest have only to exist.
#define NEVER_CALLED(name)        \
  void never_##name() asm(#name); \
  void never_##name() { std::abort(); }

// clang-format off
NEVER_CALLED(clReleaseContext) NEVER_CALLED(clCreateCommandQueue) NEVER_CALLED(clReleaseCommandQueue)
NEVER_CALLED(clFlush) NEVER_CALLED(clFinish) NEVER_CALLED(clCreateBuffer) NEVER_CALLED(clCreateImage)
NEVER_CALLED(clReleaseMemObject) NEVER_CALLED(clEnqueueFillBuffer) NEVER_CALLED(clEnqueueReadBuffer)
NEVER_CALLED(clEnqueueWriteBuffer) NEVER_CALLED(clEnqueueMapBuffer) NEVER_CALLED(clEnqueueUnmapMemObject)
NEVER_CALLED(clCreateProgramWithSource) NEVER_CALLED(clCreateProgramWithBinary) NEVER_CALLED(clBuildProgram)
NEVER_CALLED(clGetProgramInfo) NEVER_CALLED(clGetProgramBuildInfo) NEVER_CALLED(clReleaseProgram)
NEVER_CALLED(clCreateKernel) NEVER_CALLED(clGetKernelWorkGroupInfo) NEVER_CALLED(clSetKernelArg)
NEVER_CALLED(clEnqueueNDRangeKernel) NEVER_CALLED(clReleaseKernel) NEVER_CALLED(clGetEventProfilingInfo)
NEVER_CALLED(clReleaseEvent)
    // clang-format on
    // NOLINTEND(readability-*, misc-use-internal-linkage)
