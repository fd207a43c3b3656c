// The i-quants of up to 3 bits. Each row looks up a word of levels in a table, a sign bit joins each level, and a byte
// shuffle turns the two into a code. The look-ups are most of the cost.
#pragma once

#include "backends/cpu/formats/tile_format.h"
#include "quant/codebook.h"

namespace tovrin::cpu {

// An entry has the levels of a quad, one in each byte. Those of a second quad are in the high nibbles.
template <size_t kWeights, size_t kEntries>
struct Codebook {
  static constexpr size_t kCount = kEntries;
  static constexpr uint32_t kLevelBits = (kWeights == 8 ? 0x33 : 0x07) * kEachByte;
  static constexpr int kFoldShift = kWeights == 8 ? 2 : 4;

  uint32_t entries[kCount];

  // The same in half the room: an entry's high half lies in the gaps of its low one, kFoldShift bits up.
  static constexpr bool kIsFolded = kCount <= 1024;
  alignas(64) uint16_t folded[kIsFolded ? kCount : 1];
};

template <size_t kWeights, size_t kCount>
consteval Codebook<kWeights, kCount> make_codebook(const uint16_t (&grid)[kCount]) {
  Codebook<kWeights, kCount> book{};
  for (size_t index = 0; index < kCount; ++index) {
    for (size_t i = 0; i < kWeights; ++i) {
      const int level = kWeights == 8 ? level_of_8(grid[index], i) : level_of_4(grid[index], i);
      book.entries[index] |= static_cast<uint32_t>(level) << (i % 4 * 8 + i / 4 * 4);
    }
    if (!book.kIsFolded) continue;
    book.folded[index] = static_cast<uint16_t>(book.entries[index] | book.entries[index] >> 16 << book.kFoldShift);
  }
  return book;
}

// `value(i)` is what the shuffle's input i stands for.
consteval ByteTable make_code_table(int zero, const auto& value) {
  ByteTable table{};
  for (size_t i = 0; i < 16; ++i) table.bytes[i] = static_cast<uint8_t>(value(i) + zero);
  return table;
}

// Joins the four index bytes of each word to their top bits, kTopBits of which `tops` starts with for each. Gives two
// words of 16-bit indices, as Simd::look_up takes them.
template <size_t kTopBits, typename Words>
TOVRIN_INLINE void join_indices(Words bytes, Words tops, Words* wide) {
  constexpr uint32_t kTopMask = ((1U << kTopBits) - 1) * 0x01000100U;
  const Words in_halves = (tops & 0xffU) | tops << (16 - 2 * kTopBits);
  wide[0] = (bytes & 0x00ff00ffU) | (in_halves << 8 & kTopMask);
  wide[1] = (bytes >> 8 & 0x00ff00ffU) | (in_halves << (8 - kTopBits) & kTopMask);
}

// Entries of two quads, whose nibbles are below 8.
template <class Simd, typename Words>
TOVRIN_INLINE void translate_eights(const ByteTable& table, const Words (&entries)[4], Words (&codes)[kSliceQuads]) {
  TOVRIN_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    constexpr bool kMasks = requires { Simd::kTranslatesOnlyNibbles; };
    codes[2 * i] = Simd::translate(table, kMasks ? bits(entries[i], 0, 4) : entries[i]);
    codes[2 * i + 1] = Simd::translate(table, kMasks ? bits(entries[i], 4, 4) : entries[i] >> 4);
  }
}

// Some formats store seven signs for each eight columns, and imply the last by parity. That leaves four spare bits in
// a slice's word. A tile stores running sums of the signs instead, starting from the spare bits, so that one rotation
// gives back all eight.
struct ParitySigns {
  // `sevens` has seven signs in each byte.
  template <typename Words>
  TOVRIN_INLINE static Words pack(Words sevens, Words spare) {
    Words sums = columns_to_quads(sevens) << 4 | spare;
    for (const int shift : {4, 8, 16}) sums ^= sums << shift;
    return sums;
  }

  // From a word of 28 signs with the spare bits above them.
  template <typename Words>
  TOVRIN_INLINE static Words pack(Words word) {
    const Words sevens = (word & 0x7fU) | (word << 1 & 0x7f00U) | (word << 2 & 0x7f0000U) | (word << 3 & 0x7f000000U);
    return pack(sevens, word >> 28);
  }

  template <typename Words>
  TOVRIN_INLINE static Words signs(Words sums) {
    return sums ^ (sums >> 4 | sums << 28);
  }

  // The spare bits of the four words from `first`, one word's in each byte.
  TOVRIN_INLINE static auto spares(const auto& block, size_t first) {
    return (block.word(first) & 15U) | (block.word(first + 1) & 15U) << 8 | (block.word(first + 2) & 15U) << 16 |
           (block.word(first + 3) & 15U) << 24;
  }
};

struct CodebookFormat : TileFormat {
  static constexpr bool kReadsInOrder = false;

  template <typename Words>
  TOVRIN_INLINE static Words odd_scales(Words fields) {
    return fields + fields + kEachByte;
  }

  // From the nibbles of the words from `word`.
  TOVRIN_INLINE static auto nibble_scales(const auto& block, size_t word, size_t first_group) {
    return odd_scales(nibbles_to_bytes(block.word(word + first_group / 8) >> first_group % 8 * 4));
  }
};

struct Iq2Format : CodebookFormat {
  static constexpr int kZero = kIq2Levels[2];
  static constexpr int kLargestCode = 2 * kZero;
  static constexpr ByteTable kCodes =
      make_code_table(kZero, [](size_t i) { return kIq2Levels[i % 4 % 3] * (i % 8 < 4 ? 1 : -1); });

  TOVRIN_INLINE static auto scale(const auto& block) { return block.half(0) * 0.125F; }

  template <class Simd, typename Words>
  TOVRIN_INLINE static void sign_and_translate(Words (&entries)[4], Words signs, Words (&codes)[kSliceQuads]) {
    TOVRIN_UNROLL
    for (size_t i = 0; i < 4; ++i) entries[i] |= (i < 2 ? signs << (2 - i) : signs >> (i - 2)) & 0x44 * kEachByte;
    translate_eights<Simd>(kCodes, entries, codes);
  }
};

// Half a slice of an IQ3 format.
template <class Simd, typename Words>
TOVRIN_INLINE void sign_and_translate_fours(const ByteTable& table, const Words (&entries)[4], Words signs, size_t half,
                                            Words (&codes)[kSliceQuads]) {
  TOVRIN_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    codes[4 * half + i] = Simd::translate(table, entries[i] | bits(signs, quad_bit(4 * half + i), 1, 3));
  }
}

}  // namespace tovrin::cpu
