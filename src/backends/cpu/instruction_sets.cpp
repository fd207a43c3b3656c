#include "backends/cpu/instruction_sets.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/machine.h"

namespace tovrin::cpu {

std::span<const InstructionSet> instruction_sets() {
  static constexpr std::array kSets{
#ifdef __x86_64__
      InstructionSet{"avx512", kAvx2 | kAvx512, &kAvx512Kernels},
      InstructionSet{"avx512-bw", kAvx2 | kAvx512Bw, &kAvx512BwKernels},
      InstructionSet{"avx-vnni", kAvx2 | kAvxVnni, &kAvxVnniKernels},
      InstructionSet{"avx2", kAvx2, &kAvx2Kernels},
#elif defined(__aarch64__)
      InstructionSet{"i8mm", kNeon | kDotprod | kI8mm, &kI8mmKernels},
      InstructionSet{"dotprod", kNeon | kDotprod, &kDotprodKernels},
      InstructionSet{"neon", kNeon, &kNeonKernels},
#endif
      InstructionSet{"portable", 0, &kPortableKernels},
  };
  return kSets;
}

Features cpu_features() {
  return (cpu_has_avx2() ? kAvx2 : 0) | (cpu_has_avx_vnni() ? kAvxVnni : 0) | (cpu_has_avx512() ? kAvx512 : 0) |
         (cpu_has_avx512_bw() ? kAvx512Bw : 0) | (cpu_has_neon() ? kNeon : 0) | (cpu_has_dotprod() ? kDotprod : 0) |
         (cpu_has_i8mm() ? kI8mm : 0);
}

const FormatKernels& portable_kernels(WeightFormat format) {
  const std::span all(kPortableKernels.formats, kPortableKernels.format_count);
  const auto found = std::ranges::find(all, format, &FormatKernels::format);
  TOVRIN_ASSERT(found != all.end());
  return *found;
}

}  // namespace tovrin::cpu
