#pragma once

#include "backends/cpu/formats/codebook_codes.h"

namespace tovrin::cpu {

// Words 0-7: each slice's signs, with its scale in the spare bits. Words 8-15: indices.
struct TileIQ2_XXS : Iq2Format {
  static constexpr WeightFormat kFormat = WeightFormat::IQ2_XXS;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 2, .words = 16};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 32, .codes = Codes::kAroundZero};
  static constexpr auto kBook = make_codebook<8>(grids::kIq2Xxs);

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    for (size_t slice = 0; slice < 8; ++slice) {
      tile[slice] = ParitySigns::pack(file[2 * slice + 1]);
      tile[8 + slice] = file[2 * slice];
    }
  }

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) {
    return odd_scales(ParitySigns::spares(block, first));
  }

  template <class Block>
  TOVRIN_INLINE static void expand(const Block& block, size_t slice, auto& codes) {
    typename Block::Words entries[4];
    Block::Simd::template look_up<uint8_t>(kBook, block.word_address(8 + slice), entries);
    sign_and_translate<typename Block::Simd>(entries, ParitySigns::signs(block.word(slice)), codes);
  }
};

}  // namespace tovrin::cpu
