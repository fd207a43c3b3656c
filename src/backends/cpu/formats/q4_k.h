#pragma once

#include "backends/cpu/formats/plain_codes.h"

namespace tovrin::cpu {

// Words 0 and 1: the 6-bit scales and minimums of groups 0-3, under the top two bits of those of groups 4-7.
// Word 2: the low four bits of groups 4-7, scales in the low nibbles and minimums in the high ones.
// Words 3-34: codes.
struct TileQ4_K : TileFormat {
  static constexpr WeightFormat kFormat = WeightFormat::Q4_K;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 2, .words_at = 4, .words = 35};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 32, .codes = Codes::kAboveMinimum};
  static constexpr int kLargestCode = 15;

  TOVRIN_INLINE static auto file_nibbles(const auto* nibbles, size_t slice, size_t quad) {
    return bits(nibbles[slice / 2 * 8 + quad], slice % 2 * 4, 4);
  }

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    PlainCodes<4>::pack(8, tile + 3, [&](size_t slice, size_t quad) { return file_nibbles(file + 3, slice, quad); });
  }

  TOVRIN_INLINE static auto six_bit_fields(const auto& block, size_t word, size_t first) {
    return first == 0 ? bits(block.word(word), 0, 6)
                      : bits(block.word(2), 4 * word, 4) | bits(block.word(word), 6, 2, 4);
  }

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) { return six_bit_fields(block, 0, first); }
  TOVRIN_INLINE static auto group_minimums(const auto& block, size_t first) { return six_bit_fields(block, 1, first); }
  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    PlainCodes<4>::expand(block, 3, slice, codes);
  }
};

}  // namespace tovrin::cpu
