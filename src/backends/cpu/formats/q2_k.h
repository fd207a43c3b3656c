#pragma once

#include "backends/cpu/formats/plain_codes.h"

namespace tovrin::cpu {

// Words 0-3: a byte for each group, with its scale under its minimum. Words 4-19: codes.
struct TileQ2_K : TileFormat {
  static constexpr WeightFormat kFormat = WeightFormat::Q2_K;
  static constexpr TileLayout kLayout{.shorts_at = 80, .shorts = 2, .words_at = 0, .words = 20};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 16, .codes = Codes::kAboveMinimum};
  static constexpr int kLargestCode = 3;
  static constexpr bool kScaledCodesFitBytes = true;

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    PlainCodes<2>::pack(
        8, tile + 4, [&](size_t slice, size_t quad) { return bits(file[4 + slice / 4 * 8 + quad], slice % 4 * 2, 2); });
  }

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) { return bits(block.word(first / 4), 0, 4); }
  TOVRIN_INLINE static auto group_minimums(const auto& block, size_t first) {
    return bits(block.word(first / 4), 4, 4);
  }
  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    PlainCodes<2>::expand(block, 4, slice, codes);
  }
};

}  // namespace tovrin::cpu
