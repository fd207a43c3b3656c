#pragma once

#include <vector>

#include "backends/gpu/device.h"
#include "backends/kernel.h"

namespace tovrin::gpu {

// Up to this many rows, a product is bound by memory and has a kernel of its own.
inline constexpr size_t kFewRows = 8;

struct KernelTable {
  std::vector<Kernel> rows;
  std::vector<Tier> tiers;  // for each row
};

KernelTable make_kernel_table();

}  // namespace tovrin::gpu
