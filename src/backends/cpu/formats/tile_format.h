// A quantised format tells the shared loops how to expand its block, for a vector of rows at a time. A block with
// groups is eight slices of 32 columns, and one without is a single slice of 32 or 64. A vector holds a quad of each
// row: four columns, with one code in each byte.
//
// A weight is scale * group scale * (code - kZero) - minimum scale * group minimum.
//
// A format derives from TileFormat, and gives:
//
//   kFormat, kLayout, kShape
//   kLargestCode
//   expand(block, slice, codes)
//   group_scales(block, first)     if it has groups: those of four of them, as signed bytes
//   group_minimums(block, first)   likewise, if it has minimums
//   widen(block, slice, wide)      optional: writes kWideWords words, which `expand` then finds in `block.wide`
//   rearrange(file, tile)          optional: moves bits about among the words, where that makes expanding cheaper
//   kJoinedBlocks                  optional: so many blocks share their scales, and kLayout describes them together
#pragma once

#include "backends/cpu/loops/vectors.h"

namespace tovrin::cpu {

inline constexpr size_t kSliceQuads = 8;
inline constexpr size_t kSliceColumns = 4 * kSliceQuads;
inline constexpr uint32_t kEachByte = 0x01010101U;

// A file's block is cut into short fields, mostly fp16 scales, and 32-bit words. A tile stores each piece for all its
// rows before the next: first the short fields, then the words.
struct TileLayout {
  size_t shorts_at;  // byte offsets in the file's block
  size_t shorts;
  size_t words_at;
  size_t words;
  size_t short_bytes = 2;
};

enum class Codes { kAroundZero, kAboveMinimum, kSigned, kSignedAroundCentre };

// Formats of one shape share the loops that multiply expanded codes.
struct BlockShape {
  size_t weights;
  size_t group_weights;  // under one integer scale; `weights` if there are none
  Codes codes;
  size_t run_weights = group_weights;  // whose products go into two 16-bit sums, where the CPU has no wider ones

  consteval size_t slice_columns() const { return weights == group_weights ? weights : kSliceColumns; }
  consteval size_t slice_quads() const { return slice_columns() / 4; }
  consteval size_t slices() const { return weights / slice_columns(); }
  consteval bool is_signed() const { return codes == Codes::kSigned || codes == Codes::kSignedAroundCentre; }
  consteval bool has_minimums() const { return codes == Codes::kAboveMinimum || codes == Codes::kSignedAroundCentre; }
};

struct TileFormat {
  static constexpr int kZero = 0;
  static constexpr size_t kWideWords = 0;
  static constexpr size_t kJoinedBlocks = 1;
  static constexpr bool kHasFloatScales = false;  // with more significant bits than fp16
  static constexpr bool kReadsInOrder = true;
  static constexpr bool kScaledCodesFitBytes = false;  // (code - kZero) * -group scale, as signed ones

  TOVRIN_INLINE static auto scale(const auto& block) { return block.half(0); }
  TOVRIN_INLINE static auto minimum_scale(const auto& block) { return block.half(1); }
};

// From each byte, `count` bits from bit `from`, moved to bit `to`.
template <typename Words>
TOVRIN_INLINE Words bits(Words words, size_t from, size_t count, size_t to = 0) {
#ifdef __aarch64__  // which shifts bytes, so their top bits need no mask
  using Bytes = uint8_t __attribute__((vector_size(16)));
  if (from + count == 8 && to == 0) return Words(Bytes(words) >> static_cast<uint8_t>(from));
#endif
  const Words moved = from >= to ? words >> (from - to) : words << (to - from);
  return moved & (((1U << count) - 1) << to) * kEachByte;
}

// Bytes below 128, less a number up to 128, as signed bytes.
template <typename Words>
TOVRIN_INLINE Words bytes_minus(Words bytes, uint32_t number) {
  return (bytes + (128 - number) * kEachByte) ^ 128 * kEachByte;
}

// Nibbles 0 to 3 of each word, one in each byte.
template <typename Words>
TOVRIN_INLINE Words nibbles_to_bytes(Words nibbles) {
  const Words pairs = (nibbles & 0xffU) | (nibbles << 8 & 0xff0000U);
  return (pairs | pairs << 4) & 15 * kEachByte;
}

// Takes a bit for each column of a slice, in order, to where their codes are: quad q's go to bit quad_bit(q).
template <typename Words>
TOVRIN_INLINE Words columns_to_quads(Words columns) {
  const Words far = (columns ^ columns >> 14) & 0x0000ccccU;
  columns ^= far | far << 14;
  const Words near = (columns ^ columns >> 7) & 0x00aa00aaU;
  return columns ^ (near | near << 7);
}

TOVRIN_INLINE constexpr size_t quad_bit(size_t quad) { return quad / 2 + quad % 2 * 4; }

// One block of a tile, seen from one vector's worth of its rows.
template <class SimdType, class Format>
struct PackedBlock {
  using Simd = SimdType;
  using Words = typename Simd::Words;
  static constexpr size_t kShortBytes = kTileRows * Format::kLayout.short_bytes;
  static constexpr size_t kWordBytes = kTileRows * 4;
  static constexpr size_t kWordsAt = Format::kLayout.shorts * kShortBytes;
  static constexpr size_t kJoinedBytes = kWordsAt + Format::kLayout.words * kWordBytes;
  static constexpr size_t kBytes = kJoinedBytes / Format::kJoinedBlocks;  // a block's share

  const std::byte* data;
  size_t vector;
  const Words* wide = nullptr;  // [slice][kWideWords]
  size_t part = 0;              // which of the blocks that are joined at `data`

  TOVRIN_INLINE static PackedBlock at(const std::byte* tile, size_t block, size_t vector, const Words* wide = nullptr) {
    return {tile + block / Format::kJoinedBlocks * kJoinedBytes, vector, wide, block % Format::kJoinedBlocks};
  }

  TOVRIN_INLINE void advance() {
    part = (part + 1) % Format::kJoinedBlocks;
    if (part == 0) data += kJoinedBytes;
  }

  using WideWords = Words[Format::kWideWords > 0 ? Format::kShape.weights / kSliceColumns* Format::kWideWords : 1];

  // Runs well ahead of `expand`: on Zen 3, look-ups that wait for a store take twice as long.
  TOVRIN_INLINE void widen(WideWords& out) const {
    if constexpr (Format::kWideWords > 0) {
      TOVRIN_UNROLL
      for (size_t slice = 0; slice < Format::kShape.weights / kSliceColumns; ++slice) {
        Format::widen(*this, slice, out + slice * Format::kWideWords);
      }
    }
  }

  TOVRIN_INLINE const std::byte* short_field(size_t index) const {
    return data + index * kShortBytes + vector * Simd::kLanes * Format::kLayout.short_bytes;
  }

  TOVRIN_INLINE typename Simd::Floats half(size_t index) const { return Simd::load_halves(short_field(index)); }
  TOVRIN_INLINE Words sixteen_bits(size_t index) const { return Words(Simd::load_bfloats(short_field(index))) >> 16; }
  TOVRIN_INLINE Words eight_bits(size_t index) const { return Words(Simd::load_bytes(short_field(index))) & 255U; }

  TOVRIN_INLINE const std::byte* word_address(size_t index) const {
    return data + kWordsAt + index * kWordBytes + vector * Simd::kLanes * 4;
  }

  TOVRIN_INLINE Words word(size_t index) const { return Vectors<Simd>::template load<Words>(word_address(index)); }
};

}  // namespace tovrin::cpu
