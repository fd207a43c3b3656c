// ARM64 without dot products: Cortex-A53, A72 and A73.
#ifdef __aarch64__

#include "backends/cpu/isa/neon.h"

#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/loops/all_kernels.h"

namespace tovrin::cpu {
namespace {

struct Neon : NeonPrimitives<struct ThisFile> {};

}  // namespace

constinit const Kernels kNeonKernels = AllKernels<Neon>::kKernels;

}  // namespace tovrin::cpu

#endif
