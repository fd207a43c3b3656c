#pragma once

#include "backends/cpu/formats/tile_format.h"

namespace tovrin::cpu {

struct TileQ8_0 : TileFormat {
  static constexpr WeightFormat kFormat = WeightFormat::Q8_0;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 2, .words = 8};
  static constexpr BlockShape kShape{.weights = 32, .group_weights = 32, .codes = Codes::kSigned};
  static constexpr int kLargestCode = 127;

  TOVRIN_INLINE static void expand(const auto& block, size_t /*slice*/, auto& codes) {
    TOVRIN_UNROLL
    for (size_t quad = 0; quad < kSliceQuads; ++quad) codes[quad] = block.word(quad);
  }
};

}  // namespace tovrin::cpu
