#pragma once

#include <memory>
#include <span>

#include "backends/backend.h"
#include "backends/cpu/instruction_sets.h"

namespace tovrin::cpu {

// Takes the first of `sets` that the request allows, the CPU has and the self-check passes. Tests bring faulty ones.
std::unique_ptr<Backend> open_backend(const DeviceRequest& request, std::span<const InstructionSet> sets);

}  // namespace tovrin::cpu
