// AVX-512 with dot products of bytes: Zen 4, Cascade Lake and Ice Lake onwards.
#ifdef __x86_64__

#include "backends/cpu/isa/avx512.h"

#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/loops/all_kernels.h"

namespace tovrin::cpu {
namespace {

struct Avx512 : Avx512Primitives<struct ThisFile> {
  static constexpr bool kWideSums = true;

  TOVRIN_INLINE static Words add_products(Words sums, Words codes, Words inputs) {
    return Words(_mm512_dpbusd_epi32(__m512i(sums), __m512i(codes), __m512i(inputs)));
  }

  TOVRIN_INLINE static Ints scale_sums(Words sums, Words scales) { return Ints(sums * scales); }
};

}  // namespace

constinit const Kernels kAvx512Kernels = AllKernels<Avx512>::kKernels;

}  // namespace tovrin::cpu

#endif
