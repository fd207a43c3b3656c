#pragma once

#include "backends/cpu/formats/plain_codes.h"

namespace tovrin::cpu {

struct TileQ4_1 : TileFormat {
  static constexpr WeightFormat kFormat = WeightFormat::Q4_1;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 2, .words_at = 4, .words = 4};
  static constexpr BlockShape kShape{.weights = 32, .group_weights = 32, .codes = Codes::kAboveMinimum};
  static constexpr int kLargestCode = 15;

  TOVRIN_INLINE static auto minimum_scale(const auto& block) { return -block.half(1); }
  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    PlainCodes<4>::expand(block, 0, slice, codes);
  }
};

}  // namespace tovrin::cpu
