// Two sets, which differ only in how many tokens meet quantised weights, and so share all other code.
// dotprod: Cortex-A55, A75 to A78 and X1. i8mm: Cortex-A510, A710, X2 and later, and Oryon.
#ifdef __aarch64__

#include "backends/cpu/isa/dotprod.h"

#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/loops/all_kernels.h"

namespace tovrin::cpu {
namespace {

struct Dotprod : DotprodPrimitives<struct ThisFile> {};
struct I8mm : I8mmPrimitives<ThisFile> {};

}  // namespace

constinit const Kernels kDotprodKernels = AllKernels<Dotprod>::kKernels;
constinit const Kernels kI8mmKernels = AllKernels<Dotprod, I8mm>::kKernels;

}  // namespace tovrin::cpu

#endif
