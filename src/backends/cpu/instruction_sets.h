#pragma once

#include <span>
#include <string_view>

#include "backends/cpu/kernels.h"
#include "backends/device_profile.h"

namespace tovrin::cpu {

// Defined in isa/.
extern const Kernels kPortableKernels;
extern const Kernels kAvx2Kernels;  // these only on x86-64
extern const Kernels kAvxVnniKernels;
extern const Kernels kAvx512Kernels;
extern const Kernels kAvx512BwKernels;
extern const Kernels kNeonKernels;  // these only on ARM64
extern const Kernels kDotprodKernels;
extern const Kernels kI8mmKernels;

struct InstructionSet {
  std::string_view name;
  Features needs;
  const Kernels* kernels;
};

// Those in this build, best first. The last needs nothing.
std::span<const InstructionSet> instruction_sets();

// What this machine's CPU and operating system offer.
Features cpu_features();

// For the size of a format's input, which is the same in every instruction set.
const FormatKernels& portable_kernels(WeightFormat format);

}  // namespace tovrin::cpu
