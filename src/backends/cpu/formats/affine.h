#pragma once

#include "backends/cpu/formats/tile_format.h"

namespace tovrin::cpu {

// The scale and the centre are the two short fields, or else the first two words. They cover kWeights, which the loops
// take as blocks of 32, or of 64 where 16-bit sums can hold so many products. That is a fifth faster on AVX2.
template <WeightFormat kName, size_t kBits, size_t kWeights, bool kHalves = false>
struct TileAffine : TileFormat {
  static constexpr WeightFormat kFormat = kName;
  static constexpr size_t kCodesAt = kHalves ? 0 : 2;
  static constexpr TileLayout kLayout{.shorts_at = 0,
                                      .shorts = kHalves ? 2 : 0,
                                      .words_at = kHalves ? 4 : 0,
                                      .words = kCodesAt + kWeights * kBits / 32};
  static constexpr size_t kBlock = kBits == 4 && kWeights > 32 ? 64 : 32;
  static constexpr BlockShape kShape{.weights = kBlock,
                                     .group_weights = kBlock,
                                     .codes = kBits == 8 ? Codes::kSignedAroundCentre : Codes::kAboveMinimum};
  static constexpr size_t kJoinedBlocks = kWeights / kBlock;
  static constexpr int kLargestCode = kBits == 8 ? 127 : 15;
  static constexpr int kCentreCode = kBits == 8 ? 0 : 8;
  static constexpr bool kHasFloatScales = !kHalves;

  TOVRIN_INLINE static auto field(const auto& block, size_t index) {
    if constexpr (kHalves) return block.half(index);
    return decltype(block.half(0))(block.word(index));
  }

  TOVRIN_INLINE static auto scale(const auto& block) { return field(block, 0); }
  TOVRIN_INLINE static auto centre(const auto& block) { return field(block, 1); }
  TOVRIN_INLINE static auto minimum_scale(const auto& block) {
    if constexpr (kCentreCode == 0) return -centre(block);
    return scale(block) * float{kCentreCode} - centre(block);
  }

  TOVRIN_INLINE static void expand(const auto& block, size_t /*slice*/, auto& codes) {
    const size_t first = kCodesAt + block.part * kBlock * kBits / 32;
    TOVRIN_UNROLL
    for (size_t quad = 0; quad < kBlock / 4; ++quad) {
      if constexpr (kBits == 8) codes[quad] = block.word(first + quad);
      if constexpr (kBits == 4) codes[quad] = bits(block.word(first + quad / 8 * 4 + quad % 4), quad / 4 % 2 * 4, 4);
    }
  }
};

using TileA4_32 = TileAffine<WeightFormat::A4_32, 4, 32>;
using TileA4_64 = TileAffine<WeightFormat::A4_64, 4, 64>;
using TileA4_64H = TileAffine<WeightFormat::A4_64H, 4, 64, true>;
using TileA4_128 = TileAffine<WeightFormat::A4_128, 4, 128>;
using TileA8_32 = TileAffine<WeightFormat::A8_32, 8, 32>;
using TileA8_64 = TileAffine<WeightFormat::A8_64, 8, 64>;

}  // namespace tovrin::cpu
