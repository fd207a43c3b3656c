// The text that a driver compiles.
#pragma once

#include <span>
#include <string>

#include "backends/gpu/device.h"
#include "backends/opencl/dialect.h"

namespace tovrin::opencl {

// The files of kernels/, and those of gpu/shaders/ that they include. cmake/opencl.cmake writes the list.
struct SourceFile {
  std::string_view name;
  std::string_view text;
};

std::span<const SourceFile> source_files();

struct Source {
  std::string text;  // includes nothing
  std::string options;
  bool takes_image = false;
};

// Uses no more than `features`.
Source write_source(const gpu::Program& program, const Dialect& dialect, Features features);

}  // namespace tovrin::opencl
