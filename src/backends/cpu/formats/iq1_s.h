#pragma once

#include "backends/cpu/formats/codebook_codes.h"
#include "quant/iq1_s.h"

namespace tovrin::cpu {

struct Iq1Format : CodebookFormat {
  static constexpr int kZero = 9;
  static constexpr int kLargestCode = 2 * kZero;
  static constexpr uint32_t kShiftDown = 0x44 * kEachByte;  // joins the levels where a sign would
  static constexpr ByteTable kCodes =
      make_code_table(kZero, [](int i) { return iq1_s::shifted_level(i % 4 % 3, i % 8 >= 4); });
};

// Words 0-7: index bytes. Words 8-11: 16 bits for each slice, as in the file.
struct TileIQ1_S : Iq1Format {
  static constexpr WeightFormat kFormat = WeightFormat::IQ1_S;
  static constexpr TileLayout kLayout{.shorts_at = 0, .shorts = 1, .words_at = 2, .words = 12};
  static constexpr BlockShape kShape{.weights = 256, .group_weights = 32, .codes = Codes::kAroundZero};
  static constexpr size_t kWideWords = 2;
  static constexpr auto kBook = make_codebook<8>(grids::kIq1);

  TOVRIN_INLINE static auto scale(const auto& block) { return block.half(0) * 0.125F; }

  TOVRIN_INLINE static auto group_scales(const auto& block, size_t first) {
    const auto pair = [&](size_t word) TOVRIN_INLINE_LAMBDA {
      return (block.word(word) >> 12 & 7U) | (block.word(word) >> 20 & 0x700U);
    };
    return odd_scales(pair(8 + first / 2) | pair(9 + first / 2) << 16);
  }

  TOVRIN_INLINE static void widen(const auto& block, size_t slice, auto* wide) {
    join_indices<3>(block.word(slice), block.word(8 + slice / 2) >> slice % 2 * 16, wide);
  }

  template <class Block>
  TOVRIN_INLINE static void expand(const Block& block, size_t slice, auto& codes) {
    using Words = typename Block::Words;
    const Words tops = block.word(8 + slice / 2) >> slice % 2 * 16;
    Words entries[4];
    Block::Simd::template look_up<uint16_t>(kBook, block.wide + 2 * slice, entries);
    const Words down = Words(typename Block::Simd::Ints(tops << 16) >> 31) & kShiftDown;
    TOVRIN_UNROLL
    for (Words& entry : entries) entry |= down;
    translate_eights<typename Block::Simd>(kCodes, entries, codes);
  }
};

}  // namespace tovrin::cpu
