#pragma once

#include "backends/cpu/formats/q4_k.h"

namespace tovrin::cpu {

// Words 0-2: as in Q4_K. Words 3-42: codes, of which the file has the fifth bits first.
struct TileQ5_K : TileQ4_K {
  static constexpr WeightFormat kFormat = WeightFormat::Q5_K;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 2, .words_at = 4, .words = 43};
  static constexpr int kLargestCode = 31;

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    PlainCodes<5>::pack(8, tile + 3, [&](size_t slice, size_t quad) {
      return file_nibbles(file + 11, slice, quad) | bits(file[3 + quad], slice, 1) << 4;
    });
  }

  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    PlainCodes<5>::expand(block, 3, slice, codes);
  }
};

}  // namespace tovrin::cpu
