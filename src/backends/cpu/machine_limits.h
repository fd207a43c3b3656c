#pragma once

#include "backends/backend.h"
#include "backends/cpu/kernels.h"

namespace tovrin::cpu {

MachineLimits measure_limits(const Kernels& kernels, size_t threads);

}  // namespace tovrin::cpu
