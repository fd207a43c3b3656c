#pragma once

#include "backends/cpu/formats/tile_format.h"

namespace tovrin::cpu {

// Words 0-7: the codes, in order.
struct TileQ8_0 : TileFormat {  // NOLINT(readability-identifier-naming)
  static constexpr WeightFormat kFormat = WeightFormat::Q8_0;
  static constexpr TileLayout kLayout{.halves_at = 0, .halves = 1, .words_at = 2, .words = 8, .word_bytes = 4};
  static constexpr size_t kBlockWeights = 32;
  static constexpr size_t kGroupWeights = 32;
  static constexpr bool kSignedCodes = true;

  TOVRIN_INLINE static auto codes(const auto& block, size_t quad) { return block.word(quad); }
};

}  // namespace tovrin::cpu
