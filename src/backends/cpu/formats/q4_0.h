#pragma once

#include "backends/cpu/formats/plain_codes.h"

namespace tovrin::cpu {

struct TileQ4_0 : TileFormat {
  static constexpr WeightFormat kFormat = WeightFormat::Q4_0;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 2, .words = 4};
  static constexpr BlockShape kShape{.weights = 32, .group_weights = 32, .codes = Codes::kAroundZero};
  static constexpr int kZero = 8;
  static constexpr int kLargestCode = 15;

  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    PlainCodes<4>::expand(block, 0, slice, codes);
  }
};

}  // namespace tovrin::cpu
