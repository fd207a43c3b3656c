// AVX-512 without dot products of bytes: Skylake's server and X-series cores.
#ifdef __x86_64__

#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/isa/avx512.h"
#include "backends/cpu/loops/all_kernels.h"

namespace tovrin::cpu {
namespace {

struct Avx512Bw : Avx512Primitives<struct ThisFile> {};

}  // namespace

constinit const Kernels kAvx512BwKernels = AllKernels<Avx512Bw>::kKernels;

}  // namespace tovrin::cpu

#endif
