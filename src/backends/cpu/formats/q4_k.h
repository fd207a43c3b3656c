#pragma once

#include "backends/cpu/formats/tile_format.h"

namespace tovrin::cpu {

// Words 0 and 1: the 6-bit scales and minimums of groups 0-3, under the top two bits of those of groups 4-7.
// Word 2: the low four bits of groups 4-7, scales in the low nibbles and minimums in the high ones.
// Words 3-34: eight for each two groups, the first in the low nibbles.
struct TileQ4_K : TileFormat {  // NOLINT(readability-identifier-naming)
  static constexpr WeightFormat kFormat = WeightFormat::Q4_K;
  static constexpr TileLayout kLayout{.halves_at = 0, .halves = 2, .words_at = 4, .words = 35, .word_bytes = 4};
  static constexpr size_t kBlockWeights = 256;
  static constexpr size_t kGroupWeights = 32;
  static constexpr bool kHasMinimums = true;

  TOVRIN_INLINE static auto codes(const auto& block, size_t quad) {
    return block.bits(3 + quad / 16 * 8 + quad % 8, quad / 8 % 2 * 4, 4);
  }

  TOVRIN_INLINE static auto scales(const auto& block, size_t group) {
    return block.byte_pair(six_bit_fields(block, 0, group), group % 4, group % 4);
  }

  TOVRIN_INLINE static auto minimums(const auto& block, size_t pair) {
    return block.byte_pair(six_bit_fields(block, 1, 2 * pair), 2 * pair % 4, 2 * pair % 4 + 1);
  }

  // The scales (0) or minimums (1) of the four groups around `group`.
  TOVRIN_INLINE static auto six_bit_fields(const auto& block, size_t which, size_t group) {
    return group < 4 ? block.bits(which, 0, 6) : block.bits(2, 4 * which, 4) | block.bits(which, 6, 2, 4);
  }
};

}  // namespace tovrin::cpu
