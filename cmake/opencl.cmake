# Writes the source file that holds the OpenCL kernels' text, which each device compiles for itself.
set(kernel_folder ${PROJECT_SOURCE_DIR}/src/backends/opencl/kernels)
set(shared_folder ${PROJECT_SOURCE_DIR}/src/backends/gpu/shaders)
file(GLOB_RECURSE kernel_names CONFIGURE_DEPENDS RELATIVE ${kernel_folder} ${kernel_folder}/*.cl)
file(GLOB_RECURSE shared_names CONFIGURE_DEPENDS RELATIVE ${shared_folder} ${shared_folder}/*.inc ${shared_folder}/*.h)

set(kernel_rows "")
foreach(kind kernel shared)
  foreach(name ${${kind}_names})
    file(READ ${${kind}_folder}/${name} text)
    string(APPEND kernel_rows "{\"${name}\", R\"kernel(${text})kernel\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${${kind}_folder}/${name})
  endforeach()
endforeach()

set(opencl_sources ${PROJECT_BINARY_DIR}/opencl_sources.cpp)
file(CONFIGURE OUTPUT ${opencl_sources} @ONLY CONTENT [[
#include "backends/opencl/source.h"

namespace tovrin::opencl {
namespace {
constexpr SourceFile kFiles[] = {
@kernel_rows@};
}  // namespace

std::span<const SourceFile> source_files() { return kFiles; }
}  // namespace tovrin::opencl
]])
