#pragma once

#include "backends/cpu/formats/tile_format.h"

namespace tovrin::cpu {

// Words 0-31: low four bits. Sixteen words for each 128 columns, the first 64 in the low nibbles.
// Words 32-47: top two bits. Eight words for each 128 columns, the first 32 in the lowest bits.
// Words 48-51: signed 8-bit scales.
struct TileQ6_K : TileFormat {  // NOLINT(readability-identifier-naming)
  static constexpr WeightFormat kFormat = WeightFormat::Q6_K;
  static constexpr TileLayout kLayout{.halves_at = 208, .halves = 1, .words_at = 0, .words = 52, .word_bytes = 4};
  static constexpr size_t kBlockWeights = 256;
  static constexpr size_t kGroupWeights = 16;
  static constexpr int kZero = 32;

  TOVRIN_INLINE static auto codes(const auto& block, size_t quad) {
    return block.bits(quad / 32 * 16 + quad % 16, quad / 16 % 2 * 4, 4) |
           block.bits(32 + quad / 32 * 8 + quad % 8, quad / 8 % 4 * 2, 2, 4);
  }

  TOVRIN_INLINE static auto scales(const auto& block, size_t group) {
    return block.byte_pair(block.word(48 + group / 4), group % 4, group % 4);
  }
};

}  // namespace tovrin::cpu
