// From what a device reports to the features that it has, and the spellings in kernels/parts/extensions.cl.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "backends/device_profile.h"

namespace tovrin::opencl {

struct Abilities {
  GpuKind kind = GpuKind::kSoftware;
  uint32_t version = 12;  // of OpenCL, times ten
  std::set<std::string> extensions;
  bool has_large_images = false;          // one can show the largest buffer
  bool has_fast_khronos_dot = false;      // signed, packed and accumulating
  uint32_t nvidia_capability = 0;         // times ten
  uint32_t preferred_multiple = 0;        // of a workgroup's size, if the device says so before it has compiled
  std::vector<uint32_t> pinnable_widths;  // of a subgroup
};

struct Dialect {
  Features features = 0;
  uint32_t subgroup = 1;
  uint32_t narrowest_subgroup = 0;  // as in gpu::Adapter
  uint32_t widest_subgroup = 0;
  std::string shuffle;  // the macros that choose them
  std::string dot;
  bool has_ptx = false;
  std::string language = "CL1.2";  // that these need
};

Dialect choose_dialect(const Abilities& device);

}  // namespace tovrin::opencl
