#include "backends/cpu/isa/portable.h"

#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/loops/all_kernels.h"

namespace tovrin::cpu {

constinit const Kernels kPortableKernels = AllKernels<Portable>::kKernels;

}  // namespace tovrin::cpu
