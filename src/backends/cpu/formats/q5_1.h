#pragma once

#include "backends/cpu/formats/q4_1.h"
#include "backends/cpu/formats/q5_0.h"

namespace tovrin::cpu {

// The scales of Q4_1, and the codes of Q5_0.
struct TileQ5_1 : TileQ4_1 {
  static constexpr WeightFormat kFormat = WeightFormat::Q5_1;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 2, .words_at = 4, .words = 5};
  static constexpr int kLargestCode = 31;

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) { TileQ5_0::rearrange(file, tile); }
  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    TileQ5_0::expand(block, slice, codes);
  }
};

}  // namespace tovrin::cpu
