// A GPU's kernels prove themselves against the reference before they are trusted.
#pragma once

#include <string>

#include "plan/probe.h"

namespace tovrin {

// What is wrong with the kernel, or an empty string. None if the shape's weights give no finite result to compare with.
// A failure of the device itself is thrown.
std::optional<std::string> find_fault(const Backend& backend, const Kernel& kernel, const ProbeShape& shape);

// The same under a crash marker, with the verdict put in the device's records.
void record_verdict(const Backend& backend, const Kernel& kernel, const ProbeShape& shape);

// Checks those of the plan's kernels that have no verdict yet. Returns whether any failed, and so needs a new plan.
bool check_kernels(const Graph& graph, const Backend& backend, const Plan& plan, const Progress& progress,
                   const Notify& notify);

}  // namespace tovrin
