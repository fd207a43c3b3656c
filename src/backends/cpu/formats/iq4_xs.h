#pragma once

#include "backends/cpu/formats/iq4_nl.h"

namespace tovrin::cpu {

// Short field 1: the high two bits of the scales. Word 0: their low four. Words 1-32: codes as in IQ4_NL.
struct TileIQ4_XS : TileIQ4_NL {
  static constexpr WeightFormat kFormat = WeightFormat::IQ4_XS;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 2, .words_at = 4, .words = 33};
  static constexpr BlockShape kShape{
      .weights = 256, .group_weights = 32, .codes = Codes::kAroundZero, .run_weights = 8};

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) {
    const auto tops = block.sixteen_bits(1) >> 2 * first & 255U;
    const auto in_halves = tops | tops << 12;
    const auto in_bytes = bits(in_halves | in_halves << 6, 0, 2, 4);
    return bytes_minus(nibbles_to_bytes(block.word(0) >> 4 * first) | in_bytes, 32);
  }

  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    translate_nibbles(kCodes, block, 1, slice, codes);
  }
};

}  // namespace tovrin::cpu
