#pragma once

#include "backends/cpu/formats/plain_codes.h"

namespace tovrin::cpu {

// Words 0 and 1: the low nibbles of the scales. Word 2: their high bits. Words 3-26: codes.
struct TileQ3_K : TileFormat {
  static constexpr WeightFormat kFormat = WeightFormat::Q3_K;
  static constexpr TileLayout kLayout{.shorts_at = 108, .shorts = 1, .words_at = 0, .words = 27};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 16, .codes = Codes::kAroundZero};
  static constexpr int kZero = 4;
  static constexpr int kLargestCode = 7;
  static constexpr bool kScaledCodesFitBytes = true;

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    for (size_t word = 0; word < 3; ++word) tile[word] = file[24 + word];
    PlainCodes<3>::pack(8, tile + 3, [&](size_t slice, size_t quad) {
      return bits(file[8 + slice / 4 * 8 + quad], slice % 4 * 2, 2) | bits(file[quad], slice, 1) << 2;
    });
  }

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) {
    return bytes_minus(bits(block.word(first / 4 % 2), first / 8 * 4, 4) | bits(block.word(2), first / 2, 2, 4), 32);
  }

  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    PlainCodes<3>::expand(block, 3, slice, codes);
  }
};

}  // namespace tovrin::cpu
