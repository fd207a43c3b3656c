#ifdef __x86_64__

#include "backends/cpu/isa/avx2.h"

#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/loops/all_kernels.h"

namespace tovrin::cpu {
namespace {

struct Avx2 : Avx2Primitives<struct ThisFile> {};

}  // namespace

constinit const Kernels kAvx2Kernels = AllKernels<Avx2>::kKernels;

}  // namespace tovrin::cpu

#endif
