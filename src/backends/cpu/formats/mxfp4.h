#pragma once

#include "backends/cpu/formats/iq4_nl.h"
#include "quant/mxfp4.h"

namespace tovrin::cpu {

// The short field is one byte of exponent.
struct TileMXFP4 : TileFormat {
  static constexpr WeightFormat kFormat = WeightFormat::MXFP4;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 1, .words = 4, .short_bytes = 1};
  static constexpr BlockShape kShape{.weights = 32, .group_weights = 32, .codes = Codes::kAroundZero};
  static constexpr int kZero = mxfp4::kValues[7];
  static constexpr int kLargestCode = 2 * kZero;
  static constexpr ByteTable kCodes = make_code_table(kZero, [](size_t i) { return mxfp4::kValues[i]; });

  // 2^(exponent - 128), of which the least two are subnormal.
  template <class Block>
  TOVRIN_INLINE static auto scale(const Block& block) {
    using Simd = typename Block::Simd;
    const auto exponent = typename Simd::Ints(block.eight_bits(0));
    return typename Simd::Floats(Vectors<Simd>::greater((exponent - 1) * (1 << 23), (exponent + 1) << 21));
  }

  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    translate_nibbles(kCodes, block, 0, slice, codes);
  }
};

}  // namespace tovrin::cpu
