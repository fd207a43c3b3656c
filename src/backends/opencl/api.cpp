#include "backends/opencl/api.h"

#include "base/environment.h"
#include "base/os.h"

namespace tovrin::opencl {
namespace {

// Android has no loader: each vendor ships the driver itself, under one of these names.
std::vector<std::string> library_names() {
  if (std::string name = first_variable({"TOVRIN_OPENCL_LIBRARY"}); !name.empty()) return {name};
#ifdef _WIN32
  return {"OpenCL.dll"};
#else
  return {"libOpenCL.so.1",
          "libOpenCL.so",
          "/vendor/lib64/libOpenCL.so",
          "/system/vendor/lib64/libOpenCL.so",
          "/system/lib64/libOpenCL.so",
          "/vendor/lib64/egl/libGLES_mali.so",
          "/vendor/lib64/libPVROCL.so",
          "/System/Library/Frameworks/OpenCL.framework/OpenCL"};
#endif
}

// Returns the name of a function that the library lacks, or null.
const char* find_functions(void* library, Api& api) {
#define TOVRIN_FIND(name)                                                           \
  api.name = reinterpret_cast<decltype(api.name)>(os::find_symbol(library, #name)); \
  if (api.name == nullptr) return #name;
  TOVRIN_OPENCL_FUNCTIONS(TOVRIN_FIND)
#undef TOVRIN_FIND
  return nullptr;
}

std::string_view status_name(cl_int status) {
  switch (status) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
      return "out of memory, ";
    case CL_OUT_OF_RESOURCES:
      return "out of resources, ";
    case CL_INVALID_WORK_GROUP_SIZE:
      return "too large a workgroup, ";
    default:
      return "";
  }
}

}  // namespace

Api load_api() {
  std::string problem;
  for (const std::string& name : library_names()) {
    void* const library = os::open_library(name);
    Api api;
    cl_uint count = 0;
    if (library == nullptr) {
      if (problem.empty()) problem = fmt::format("there is no OpenCL library ({})", os::library_problem());
    } else if (const char* missing = find_functions(library, api)) {
      problem = fmt::format("{} lacks {}, which OpenCL 1.2 has", name, missing);
    } else if (api.clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) {
      problem = "the OpenCL loader found no driver";
    } else {
      api.platforms.resize(count);
      check(api.clGetPlatformIDs(count, api.platforms.data(), nullptr), "list its platforms");
      return api;
    }
  }
  throw DeviceError(problem + ". Install your GPU's driver");
}

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  throw DeviceError(fmt::format("the OpenCL driver could not {} ({}error {})", action, status_name(status), status));
}

}  // namespace tovrin::opencl
