#pragma once

#include "backends/cpu/formats/plain_codes.h"

namespace tovrin::cpu {

// The file has a word of fifth bits, then nibbles as in Q4_0.
struct TileQ5_0 : TileFormat {
  static constexpr WeightFormat kFormat = WeightFormat::Q5_0;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 2, .words = 5};
  static constexpr BlockShape kShape{.weights = 32, .group_weights = 32, .codes = Codes::kAroundZero};
  static constexpr int kZero = 16;
  static constexpr int kLargestCode = 31;

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    const auto fifth_bits = columns_to_quads(file[0]);
    PlainCodes<5>::pack(1, tile, [&](size_t /*slice*/, size_t quad) {
      return bits(file[1 + quad % 4], quad / 4 * 4, 4) | bits(fifth_bits, quad_bit(quad), 1, 4);
    });
  }

  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    PlainCodes<5>::expand(block, 0, slice, codes);
  }
};

}  // namespace tovrin::cpu
