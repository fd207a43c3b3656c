#pragma once

#include "backends/cpu/formats/codebook_codes.h"

namespace tovrin::cpu {

// Words 0-15: indices. Words 16-23: each slice's signs, with its scale in the spare bits.
struct TileIQ3_XXS : CodebookFormat {
  static constexpr WeightFormat kFormat = WeightFormat::IQ3_XXS;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 2, .words = 24};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 32, .codes = Codes::kAroundZero};
  static constexpr int kZero = kIq3XxsLevels[7];
  static constexpr int kLargestCode = 2 * kZero;
  static constexpr auto kBook = make_codebook<4>(grids::kIq3Xxs);
  static constexpr ByteTable kCodes =
      make_code_table(kZero, [](size_t i) { return kIq3XxsLevels[i % 8] * (i < 8 ? 1 : -1); });

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    for (size_t word = 16; word < 24; ++word) tile[word] = ParitySigns::pack(file[word]);
  }

  TOVRIN_INLINE static auto scale(const auto& block) { return block.half(0) * 0.5F; }
  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) {
    return odd_scales(ParitySigns::spares(block, 16 + first));
  }

  template <class Block>
  TOVRIN_INLINE static void expand(const Block& block, size_t slice, auto& codes) {
    const auto signs = ParitySigns::signs(block.word(16 + slice));
    TOVRIN_UNROLL
    for (size_t half = 0; half < 2; ++half) {
      typename Block::Words entries[4];
      Block::Simd::template look_up<uint8_t>(kBook, block.word_address(2 * slice + half), entries);
      sign_and_translate_fours<typename Block::Simd>(kCodes, entries, signs, half, codes);
    }
  }
};

}  // namespace tovrin::cpu
