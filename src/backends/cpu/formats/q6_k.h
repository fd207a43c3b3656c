#pragma once

#include "backends/cpu/formats/plain_codes.h"

namespace tovrin::cpu {

// Words 0-3: signed 8-bit scales. Words 4-51: codes.
struct TileQ6_K : TileFormat {
  static constexpr WeightFormat kFormat = WeightFormat::Q6_K;
  static constexpr TileLayout kLayout{.shorts_at = 208, .shorts = 1, .words_at = 0, .words = 52};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 16, .codes = Codes::kAroundZero};
  static constexpr int kZero = 32;
  static constexpr int kLargestCode = 63;

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    for (size_t word = 0; word < 4; ++word) tile[word] = file[48 + word];
    PlainCodes<6>::pack(8, tile + 4, [&](size_t slice, size_t quad) {
      const auto low = bits(file[slice / 4 * 16 + slice % 2 * 8 + quad], slice / 2 % 2 * 4, 4);
      return low | bits(file[32 + slice / 4 * 8 + quad], slice % 4 * 2, 2) << 4;
    });
  }

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) { return block.word(first / 4); }
  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    PlainCodes<6>::expand(block, 4, slice, codes);
  }
};

}  // namespace tovrin::cpu
