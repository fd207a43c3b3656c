#pragma once

#include "backends/cpu/formats/codebook_codes.h"

namespace tovrin::cpu {

// Words 0-15: for each slice, its index bytes, then its signs with the indices' ninth bits in the spare bits.
// Words 16 and 17: scales.
struct TileIQ2_XS : Iq2Format {
  static constexpr WeightFormat kFormat = WeightFormat::IQ2_XS;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 2, .words = 18};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 16, .codes = Codes::kAroundZero};
  static constexpr size_t kWideWords = 2;
  static constexpr auto kBook = make_codebook<8>(grids::kIq2Xs);

  TOVRIN_INLINE static void rearrange(const auto* file, auto* tile) {
    const auto even_bytes = [](auto a, auto b) {
      return (a & 0xffU) | (a >> 8 & 0xff00U) | (b << 16 & 0xff0000U) | (b << 8 & 0xff000000U);
    };
    for (size_t word = 0; word < 16; word += 2) {
      const auto high = even_bytes(file[word] >> 8, file[word + 1] >> 8);
      const auto ninth_bits = (high & 1U) | (high >> 7 & 2U) | (high >> 14 & 4U) | (high >> 21 & 8U);
      tile[word] = even_bytes(file[word], file[word + 1]);
      tile[word + 1] = ParitySigns::pack(bits(high, 1, 7), ninth_bits);
    }
  }

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) { return nibble_scales(block, 16, first); }

  TOVRIN_INLINE static void widen(const auto& block, size_t slice, auto* wide) {
    join_indices<1>(block.word(2 * slice), block.word(2 * slice + 1), wide);
  }

  template <class Block>
  TOVRIN_INLINE static void expand(const Block& block, size_t slice, auto& codes) {
    typename Block::Words entries[4];
    Block::Simd::template look_up<uint16_t>(kBook, block.wide + 2 * slice, entries);
    sign_and_translate<typename Block::Simd>(entries, ParitySigns::signs(block.word(2 * slice + 1)), codes);
  }
};

}  // namespace tovrin::cpu
