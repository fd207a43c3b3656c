// From dispatches to submissions: what may run side by side, and what is too much for one go.
#pragma once

#include <vector>

#include "backends/gpu/recorder.h"

namespace tovrin::gpu {

// A dispatch, or a box of its grid.
struct Slot {
  const Dispatch* dispatch = nullptr;
  Grid first_group{};
  Grid groups{};
  bool waits = false;
};

using Submission = std::vector<Slot>;

// Systems reset a GPU that is busy for two seconds. This is about a tenth of that on a slow one of its kind.
uint64_t most_cost_a_submission(const GpuProfile& gpu);

// With `keeps_order`, dispatches of different choices do not overlap, so that each can be timed.
std::vector<Submission> schedule(std::span<const Dispatch> dispatches, const GpuProfile& gpu, bool keeps_order);

}  // namespace tovrin::gpu
