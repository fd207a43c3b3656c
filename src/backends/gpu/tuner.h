#pragma once

#include <functional>

#include "backends/gpu/open_device.h"

namespace tovrin::gpu {

// Begins a made-up step of `rows` that ends at `depth`.
using BeginStep = std::function<StepShape(size_t rows, size_t depth)>;

// Times the shapes of every choice that the device's records lack, and adds them there. All choices take their n-th
// shape in the same run of a few layers, so that each meets the caches as a real step leaves them.
void tune_shapes(OpenDevice& gpu, const Setting& setting, const Progress& progress, const BeginStep& begin_step);

}  // namespace tovrin::gpu
