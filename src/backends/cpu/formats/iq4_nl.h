#pragma once

#include "backends/cpu/formats/codebook_codes.h"
#include "backends/cpu/formats/plain_codes.h"
#include "quant/iq4_nl.h"

namespace tovrin::cpu {

// Nibbles as in Q4_0, each standing for a value in `table`.
template <class Block, typename Words>
TOVRIN_INLINE void translate_nibbles(const ByteTable& table, const Block& block, size_t first, size_t slice,
                                     Words (&codes)[kSliceQuads]) {
  PlainCodes<4>::expand(block, first, slice, codes);
  TOVRIN_UNROLL
  for (Words& quad : codes) quad = Block::Simd::translate(table, quad);
}

struct TileIQ4_NL : TileFormat {
  static constexpr WeightFormat kFormat = WeightFormat::IQ4_NL;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 2, .words = 4};
  static constexpr BlockShape kShape{.weights = 32, .group_weights = 32, .codes = Codes::kAroundZero, .run_weights = 8};
  static constexpr int kZero = -iq4_nl::kValues[0];
  static constexpr int kLargestCode = kZero + iq4_nl::kValues[15];
  static constexpr ByteTable kCodes = make_code_table(kZero, [](size_t i) { return iq4_nl::kValues[i]; });

  TOVRIN_INLINE static void expand(const auto& block, size_t slice, auto& codes) {
    translate_nibbles(kCodes, block, 0, slice, codes);
  }
};

}  // namespace tovrin::cpu
