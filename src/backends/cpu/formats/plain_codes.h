// Codes of a few bits each, in as many words for each slice, and in the order that they are used.
#pragma once

#include "backends/cpu/formats/tile_format.h"

namespace tovrin::cpu {

template <size_t kBits>
struct PlainCodes {
  // Each byte holds as many whole codes as fit, and the bits left at the top of the bytes make the other quads.
  // Calls `use(quad, word, bit in the byte, count, bit in the code)` for each piece.
  TOVRIN_INLINE static void for_each_piece(const auto& use) {
    constexpr size_t kWhole = 8 / kBits * kBits;  // both quads, and bits of a byte
    constexpr size_t kSpare = 8 - kWhole;
    TOVRIN_UNROLL
    for (size_t quad = 0; quad < kWhole; ++quad) use(quad, quad % kBits, quad / kBits * kBits, kBits, 0);
    if constexpr (kSpare > 0) {
      TOVRIN_UNROLL
      for (size_t word = 0; word < kBits; ++word) {
        const size_t quad = kWhole + word * kSpare / kBits;
        const size_t to = word * kSpare % kBits;
        const size_t count = to + kSpare <= kBits ? kSpare : kBits - to;
        use(quad, word, kWhole, count, to);
        if (count < kSpare) use(quad + 1, word, kWhole + count, kSpare - count, 0);
      }
    }
  }

  // The first slice starts at word `first`.
  template <class Block, typename Words>
  TOVRIN_INLINE static void expand(const Block& block, size_t first, size_t slice, Words (&codes)[kSliceQuads]) {
    for_each_piece([&](size_t quad, size_t word, size_t from, size_t count, size_t to) TOVRIN_INLINE_LAMBDA {
      const Words piece = bits(block.word(first + slice * kBits + word), from, count, to);
      codes[quad] = to == 0 ? piece : codes[quad] | piece;
    });
  }

  // The same with bit insertion: the pieces of a quad gather at the tops of its bytes.
  template <class Block, typename Words>
    requires Block::Simd::kInsertsBits
  TOVRIN_INLINE static void expand(const Block& block, size_t first, size_t slice, Words (&codes)[kSliceQuads]) {
    const std::byte* words = block.word_address(first + slice * kBits);
    for_each_piece([&](size_t quad, size_t word, size_t from, size_t count, size_t to) TOVRIN_INLINE_LAMBDA {
      const auto source = Vectors<typename Block::Simd>::template load<Words>(words + word * Block::kWordBytes);
      if (count == kBits) {
        codes[quad] = Block::Simd::in_order(bits(source, from, count));  // before an insertion overwrites its source
        return;
      }
      const Words piece = source << (8 - from - count);
      codes[quad] = to == 0 ? piece : Block::Simd::push_top_bits(codes[quad], piece, count);
      if (to + count == kBits) codes[quad] = bits(codes[quad], 8 - kBits, kBits);
    });
  }

  // Writes the codes that `file_codes(slice, quad)` gives.
  template <typename Words>
  TOVRIN_INLINE static void pack(size_t slices, Words* words, const auto& file_codes) {
    for (size_t slice = 0; slice < slices; ++slice, words += kBits) {
      for_each_piece([&](size_t quad, size_t word, size_t to, size_t count, size_t from) TOVRIN_INLINE_LAMBDA {
        const Words piece = bits(file_codes(slice, quad), from, count, to);
        words[word] = to == 0 ? piece : words[word] | piece;
      });
    }
  }
};

}  // namespace tovrin::cpu
