// A quantised format tells the shared loops how to expand its block, for a vector of rows at a time. It derives from
// TileFormat, and gives:
//
//   kFormat, kLayout
//   kBlockWeights           the weights under one fp16 scale d, which is half 0
//   kGroupWeights           the weights under one integer scale, if there are any; otherwise kBlockWeights
//   codes(block, quad)      columns 4 * quad to 4 * quad + 3 of each row, one in each byte
//   scales(block, group)    with integer scales: the group's, in both 16-bit halves
//   minimums(block, pair)   with minimums: those of groups 2 * pair and 2 * pair + 1, as 16-bit halves
//
// A weight is d * scale * (code - kZero) - half 1 * minimum.
#pragma once

#include "backends/cpu/loops/vectors.h"

namespace tovrin::cpu {

struct TileFormat {
  static constexpr int kZero = 0;
  static constexpr bool kHasMinimums = false;

  // Unsigned codes are summed in 16 bits, two sums to a group. That is exact while a code is below 128 and
  // |code - kZero| * 127 * kGroupWeights / 2 is below 2^15. Wider codes are signed, and take a slower path.
  static constexpr bool kSignedCodes = false;
};

// One block of a tile, seen from one vector's worth of its rows.
template <class Simd, class Format>
struct PackedBlock {
  using Words = typename Simd::Words;
  static constexpr size_t kHalfBytes = kTileRows * 2;
  static constexpr size_t kWordBytes = kTileRows * 4;
  static constexpr size_t kBytes = Format::kLayout.halves * kHalfBytes + Format::kLayout.words * kWordBytes;

  const std::byte* data;
  size_t vector;

  TOVRIN_INLINE typename Simd::Floats half(size_t index) const {
    return Simd::load_halves(data + index * kHalfBytes + vector * Simd::kLanes * 2);
  }

  TOVRIN_INLINE Words word(size_t index) const {
    const std::byte* words = data + Format::kLayout.halves * kHalfBytes;
    return Vectors<Simd>::template load<Words>(words + index * kWordBytes + vector * Simd::kLanes * 4);
  }

  // From each byte of a word, `count` bits from bit `from`, moved to bit `to`.
  TOVRIN_INLINE Words bits(size_t index, size_t from, size_t count, size_t to = 0) const {
    const Words moved = from >= to ? word(index) >> (from - to) : word(index) << (to - from);
    return moved & (((1U << count) - 1) << to) * 0x01010101U;
  }

  // Two bytes of each word, sign-extended to its 16-bit halves.
  TOVRIN_INLINE static Words byte_pair(Words words, size_t low, size_t high) {
    return Simd::byte_pair(words, low, high);
  }
};

}  // namespace tovrin::cpu
