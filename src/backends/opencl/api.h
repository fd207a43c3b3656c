// OpenCL 1.2, with every function found at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300  // for the names of queries
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <memory>
#include <string>
#include <vector>

#include "backends/opencl/driver.h"

namespace tovrin::opencl {

// clang-format off
#define TOVRIN_OPENCL_FUNCTIONS(each)                                                                        \
  each(clGetPlatformIDs) each(clGetPlatformInfo) each(clGetDeviceIDs) each(clGetDeviceInfo)                  \
  each(clCreateContext) each(clReleaseContext)                                                               \
  each(clCreateCommandQueue) each(clReleaseCommandQueue) each(clFlush) each(clFinish)                        \
  each(clCreateBuffer) each(clCreateImage) each(clReleaseMemObject) each(clEnqueueFillBuffer)                \
  each(clEnqueueReadBuffer) each(clEnqueueWriteBuffer) each(clEnqueueMapBuffer) each(clEnqueueUnmapMemObject) \
  each(clCreateProgramWithSource) each(clCreateProgramWithBinary) each(clBuildProgram)                       \
  each(clGetProgramInfo) each(clGetProgramBuildInfo) each(clReleaseProgram)                                  \
  each(clCreateKernel) each(clGetKernelWorkGroupInfo) each(clSetKernelArg) each(clEnqueueNDRangeKernel)      \
  each(clReleaseKernel) each(clGetEventProfilingInfo) each(clReleaseEvent)
// clang-format on

struct Api {
#define TOVRIN_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  TOVRIN_OPENCL_FUNCTIONS(TOVRIN_MEMBER)
#undef TOVRIN_MEMBER

  std::vector<cl_platform_id> platforms;
};

// Throws DeviceError if no library has a platform.
Api load_api();

// Throws unless `status` is success. `action` follows "could not".
void check(cl_int status, std::string_view action);

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int(CL_API_CALL*)(Handle)>;

// Calls `create` with the address of its status as the last argument.
template <typename Handle, typename Create, typename... Arguments>
Owned<Handle> make(std::string_view action, cl_int(CL_API_CALL* release)(Handle), Create create,
                   Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> made(create(arguments..., &status), release);
  check(status, action);
  return made;
}

// The answer of one of the clGet*Info, as a list. Empty if the driver does not know the question.
template <typename Element, typename Get, typename... Question>
std::vector<Element> ask_list(Get get, Question... question) {
  size_t bytes = 0;
  if (get(question..., 0, nullptr, &bytes) != CL_SUCCESS) return {};
  std::vector<Element> answer(bytes / sizeof(Element));
  if (get(question..., answer.size() * sizeof(Element), answer.data(), nullptr) != CL_SUCCESS) return {};
  return answer;
}

template <typename Value, typename Get, typename... Question>
Value ask(Get get, Question... question) {
  Value answer{};
  return get(question..., sizeof answer, &answer, nullptr) == CL_SUCCESS ? answer : Value{};
}

template <typename Get, typename... Question>
std::string ask_text(Get get, Question... question) {
  std::vector<char> text = ask_list<char>(get, question...);
  text.push_back('\0');
  return text.data();
}

// What opening a device needs to know, beyond its profile.
struct Hardware {
  Api api;
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  Dialect dialect;
  std::string preamble;
};

std::shared_ptr<gpu::Device> open_device(const Hardware& hardware, const DeviceProfile& profile,
                                         std::span<const std::byte> pipelines);

}  // namespace tovrin::opencl
