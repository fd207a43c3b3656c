#pragma once

#include "backends/cpu/formats/codebook_codes.h"

namespace tovrin::cpu {

// Words 0-15: index bytes. Words 16 and 17: their ninth bits. Words 18-25: signs. Word 26: scales.
struct TileIQ3_S : CodebookFormat {
  static constexpr WeightFormat kFormat = WeightFormat::IQ3_S;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 2, .words = 27};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 32, .codes = Codes::kAroundZero};
  static constexpr size_t kWideWords = 4;
  static constexpr int kZero = 15;
  static constexpr int kLargestCode = 2 * kZero;
  static constexpr auto kBook = make_codebook<4>(grids::kIq3S);
  static constexpr ByteTable kCodes = make_code_table(kZero, [](int i) { return (i % 8 * 2 + 1) * (i < 8 ? 1 : -1); });

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    for (size_t word = 18; word < 26; ++word) tile[word] = columns_to_quads(file[word]);
  }

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) { return nibble_scales(block, 26, first); }

  TOVRIN_INLINE static void widen(const auto& block, size_t slice, auto* wide) {
    const auto tops = block.word(16 + slice / 4) >> slice % 4 * 8;
    join_indices<1>(block.word(2 * slice), tops, wide);
    join_indices<1>(block.word(2 * slice + 1), tops >> 4, wide + 2);
  }

  template <class Block>
  TOVRIN_INLINE static void expand(const Block& block, size_t slice, auto& codes) {
    TOVRIN_UNROLL
    for (size_t half = 0; half < 2; ++half) {
      typename Block::Words entries[4];
      Block::Simd::template look_up<uint16_t>(kBook, block.wide + 4 * slice + 2 * half, entries);
      sign_and_translate_fours<typename Block::Simd>(kCodes, entries, block.word(18 + slice), half, codes);
    }
  }
};

}  // namespace tovrin::cpu
