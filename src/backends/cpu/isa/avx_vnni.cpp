// AVX2 with 256-bit dot products of bytes: Intel's cores since Alder Lake.
#ifdef __x86_64__

#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/isa/avx2.h"
#include "backends/cpu/loops/all_kernels.h"

namespace tovrin::cpu {
namespace {

struct AvxVnni : Avx2Primitives<struct ThisFile> {
  static constexpr bool kWideSums = true;

  TOVRIN_INLINE static Words add_products(Words sums, Words codes, Words inputs) {
#ifdef __AVX512VNNI__  // the same instruction in another encoding, which emulators know
    return Words(_mm256_dpbusd_epi32(__m256i(sums), __m256i(codes), __m256i(inputs)));
#else
    return Words(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(codes), __m256i(inputs)));
#endif
  }

  TOVRIN_INLINE static Ints scale_sums(Words sums, Words scales) { return Ints(sums * scales); }
};

}  // namespace

constinit const Kernels kAvxVnniKernels = AllKernels<AvxVnni>::kKernels;

}  // namespace tovrin::cpu

#endif
