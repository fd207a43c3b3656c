#pragma once

#include "backends/cpu/formats/tile_format.h"

namespace tovrin::cpu {

// Words 0-3: columns 0-15 in the low nibbles, 16-31 in the high ones.
struct TileQ4_0 : TileFormat {  // NOLINT(readability-identifier-naming)
  static constexpr WeightFormat kFormat = WeightFormat::Q4_0;
  static constexpr TileLayout kLayout{.halves_at = 0, .halves = 1, .words_at = 2, .words = 4, .word_bytes = 4};
  static constexpr size_t kBlockWeights = 32;
  static constexpr size_t kGroupWeights = 32;
  static constexpr int kZero = 8;

  TOVRIN_INLINE static auto codes(const auto& block, size_t quad) { return block.bits(quad % 4, quad / 4 * 4, 4); }
};

}  // namespace tovrin::cpu
