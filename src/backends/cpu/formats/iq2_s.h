#pragma once

#include "backends/cpu/formats/codebook_codes.h"

namespace tovrin::cpu {

// Words 0-7: index bytes. Words 8-15: signs. Words 16 and 17: the indices' top bits. Words 18 and 19: scales.
struct TileIQ2_S : Iq2Format {
  static constexpr WeightFormat kFormat = WeightFormat::IQ2_S;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 2, .words = 20};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 16, .codes = Codes::kAroundZero};
  static constexpr size_t kWideWords = 2;
  static constexpr auto kBook = make_codebook<8>(grids::kIq2S);

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    for (size_t word = 8; word < 16; ++word) tile[word] = columns_to_quads(file[word]);
  }

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) { return nibble_scales(block, 18, first); }

  TOVRIN_INLINE static void widen(const auto& block, size_t slice, auto* wide) {
    join_indices<2>(block.word(slice), block.word(16 + slice / 4) >> slice % 4 * 8, wide);
  }

  template <class Block>
  TOVRIN_INLINE static void expand(const Block& block, size_t slice, auto& codes) {
    typename Block::Words entries[4];
    Block::Simd::template look_up<uint16_t>(kBook, block.wide + 2 * slice, entries);
    sign_and_translate<typename Block::Simd>(entries, block.word(8 + slice), codes);
  }
};

}  // namespace tovrin::cpu
