#pragma once

#include "backends/cpu/formats/iq1_s.h"

namespace tovrin::cpu {

// Words 0-7: index bytes. Words 8-11: their top bits, the last of which is the direction of the shift.
// Words 12 and 13: the groups' scales, and in the top nibble of each 16 bits, a quarter of the block's.
struct TileIQ1_M : Iq1Format {
  static constexpr WeightFormat kFormat = WeightFormat::IQ1_M;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 0, .words_at = 0, .words = 14};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 16, .codes = Codes::kAroundZero};
  static constexpr size_t kWideWords = 2;

  // IQ1_S's entries, shifted up and then down.
  static constexpr auto kBook = [] {
    Codebook<8, 4096> book{};
    for (size_t i = 0; i < 4096; ++i)
      book.entries[i] = TileIQ1_S::kBook.entries[i % 2048] | (i < 2048 ? 0 : kShiftDown);
    return book;
  }();

  template <class Block>
  TOVRIN_INLINE static auto scale(const Block& block) {
    const auto nibbles = (block.word(12) >> 12 & 0x000f000fU) | (block.word(13) >> 4 & 0x0f000f00U);
    return Vectors<typename Block::Simd>::high_halves_to_floats(nibbles << 16 | (nibbles << 4 & 0xffff0000U)) * 0.125F;
  }

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) {
    const auto fields = block.word(12 + first / 8) >> first % 8 * 4;
    const auto in_halves = (fields & 0x3fU) | (fields << 10 & 0x3f0000U);
    return odd_scales(bits(in_halves | in_halves << 5, 0, 3));
  }

  TOVRIN_INLINE static void widen(const auto& block, size_t slice, auto* wide) {
    join_indices<4>(block.word(slice), block.word(8 + slice / 2) >> slice % 2 * 16, wide);
  }

  template <class Block>
  TOVRIN_INLINE static void expand(const Block& block, size_t slice, auto& codes) {
    typename Block::Words entries[4];
    Block::Simd::template look_up<uint16_t>(kBook, block.wide + 2 * slice, entries);
    translate_eights<typename Block::Simd>(kCodes, entries, codes);
  }
};

}  // namespace tovrin::cpu
