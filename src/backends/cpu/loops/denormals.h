#pragma once

#include "backends/cpu/loops/vectors.h"

namespace tovrin::cpu {

// Runs `work` with numbers below 2^-126 taken as zero, since many x86 cores spend over 100 cycles on each instruction
// that meets one. Arm's do not, and keep them.
template <class Simd, typename Work>
TOVRIN_INLINE void without_denormals(const Work& work) {
#ifdef __x86_64__
  constexpr unsigned kFlushResultsAndInputs = 0x8040;
  const unsigned before = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(before | kFlushResultsAndInputs);
  Vectors<Simd>::forget_memory();
  work();
  Vectors<Simd>::forget_memory();
  __builtin_ia32_ldmxcsr(before);
#else
  work();
#endif
}

}  // namespace tovrin::cpu
