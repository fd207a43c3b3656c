// Activations as 8-bit codes, in blocks as long as the weights' blocks.
#pragma once

#include "backends/cpu/formats/tile_format.h"

namespace tovrin::cpu {

// The input holds a float for each token, its row scale, and then the blocks as [chunk][token][block]. An activation is
// code * block scale * row scale. NaN or infinity in a row makes its row scale NaN, so that rounding cannot hide it.
template <class Simd, BlockShape kShape>
struct InputLayout {
  static constexpr size_t kGroups = kShape.weights / kShape.group_weights;
  static constexpr size_t kChunkBlocks = kChunkColumns / kShape.weights;
  static constexpr bool kHasMinimums = kShape.has_minimums();

  // Products are widened, or scaled, by an integer multiplication. Where the weights have no scale to put there, it
  // takes the activations' block scale for free.
  static constexpr bool kIntegerScale = kGroups == 1 && !kShape.is_signed();

  // Dot product instructions take unsigned codes, so signed ones are moved up by 128 for them.
  static constexpr bool kSignedProducts = kShape.is_signed() && !Simd::kWideSums;
  // The lift is taken off as an integer. As part of a float minimum, it would swamp small weights.
  static constexpr bool kHasBothTerms = kHasMinimums && kShape.is_signed() && Simd::kWideSums && !Simd::kSignedDots;
  static constexpr bool kHasStarts = (!kHasMinimums && !kSignedProducts) || kHasBothTerms;
  static constexpr size_t kRunWeights = Simd::kWideSums ? kShape.group_weights : kShape.run_weights;

  static constexpr int kDigitBase = 128;

  // Its size is the same for every instruction set.
  struct Block {
    int8_t codes[kShape.weights];

    // With minimums: each group's sum of codes in 16 bits, or if there is one group, that times `scale` as a float.
    // Otherwise, what each run's sums start from: -kZero times the codes that they collect. With both, that is first.
    //
    // With signed dot products and groups: the high digits of the groups' sums of codes, then the low ones, as bytes.
    uint32_t terms[kHasMinimums ? (kGroups + 1) / 2 + kShape.is_signed() : kShape.weights / kShape.run_weights];

    uint32_t scale;  // a float, or an integer as Simd::scale_sums takes it, if there is such a thing
  };

  static size_t row_scale_bytes(size_t tokens) { return (tokens + 15) / 16 * 64; }
  static float& row_scale(const MatmulInput& input, size_t token) {
    return reinterpret_cast<float*>(input.data)[token];
  }

  static Block* chunk(const MatmulInput& input, size_t chunk_index, size_t token) {
    auto* blocks = reinterpret_cast<Block*>(input.data + row_scale_bytes(input.tokens));
    return blocks + (chunk_index * input.tokens + token) * kChunkBlocks;
  }

  static size_t bytes(size_t tokens, size_t columns) {
    return row_scale_bytes(tokens) +
           (columns + kChunkColumns - 1) / kChunkColumns * tokens * kChunkBlocks * sizeof(Block);
  }
};

// A block's greatest activation becomes 127, unless its neighbours are so large too that a 16-bit sum of products with
// the format's largest codes could overflow. The step is then widened until none can. Activations with outliers, as
// real ones have, seldom need that, and it lets the products of wide codes be added up as cheaply as those of nibbles.
template <class Simd, BlockShape kShape, int kZero, int kLargestCode>
struct InputRounding {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Ints = typename Simd::Ints;
  using Quad = float __attribute__((vector_size(16)));
  using Layout = InputLayout<Simd, kShape>;
  using Block = typename Layout::Block;
  static constexpr size_t kWeights = kShape.weights;

  // A 16-bit sum collects columns 0 and 1, or 2 and 3, of each quad of a run. These are the most that the magnitudes of
  // its inputs may add up to, and that two neighbours may, less what rounding can add.
  static constexpr int kSumTerms = kShape.run_weights / 2;
  static constexpr int kLargestValue = kZero > kLargestCode - kZero ? kZero : kLargestCode - kZero;
  static constexpr int kSumLimit = 32767 / kLargestValue - kSumTerms / 2 - 1;
  static constexpr int kPairLimit = 32767 / kLargestCode - 2;
  static constexpr bool kLimitsSums = !kShape.is_signed() && kSumTerms * 127 * kLargestValue > 32767;
  static constexpr bool kLimitsPairs = 2 * 127 * kLargestCode > 32767;
  static constexpr float kMostWidening = kLimitsSums ? 127.0F * kSumTerms / kSumLimit : 1;
  static_assert(!kLimitsPairs || kMostWidening >= 127.0F * 2 / kPairLimit);

  // Times an integer scale, the sums of all of a block's runs still fit 32 bits.
  static constexpr int kGreatestScale = 32767 / (Layout::kIntegerScale ? kWeights / kShape.run_weights : 1);

  // `count` is a multiple of 32.
  TOVRIN_INLINE static float greatest_magnitude(const float* x, size_t count) {
    Ints even{};
    Ints odd{};
    for (size_t at = 0; at < count; at += 2 * V::kLanes) {
      even = V::greater(even, V::magnitude_bits(V::load(x + at)));
      odd = V::greater(odd, V::magnitude_bits(V::load(x + at + V::kLanes)));
    }
    return Floats(V::greatest_in_all_lanes(V::greater(even, odd)))[0];
  }

  // The magnitude that becomes 127.
  TOVRIN_INLINE static float reach(const float* x) {
    const float greatest = greatest_magnitude(x, kWeights);
    if constexpr (!kLimitsSums) return greatest;
    using QuadBits = uint32_t __attribute__((vector_size(16)));
    const auto magnitudes = [](Quad quad) { return Quad(QuadBits(quad) & 0x7fffffffU); };
    const auto pair_sums = [](Quad quad) { return quad + __builtin_shufflevector(quad, quad, 1, 0, 3, 2); };
    Quad sums{};
    Quad pairs{};
    for (size_t run = 0; run < kWeights; run += kShape.run_weights) {
      Quad sum{};
      TOVRIN_UNROLL
      for (size_t at = 0; at < kShape.run_weights; at += 4) {
        const Quad quad = V::template load<Quad>(x + run + at, 4);
        sum = at == 0 ? magnitudes(quad) : sum + magnitudes(quad);
        if constexpr (kLimitsPairs) pairs = V::greater(pairs, magnitudes(pair_sums(quad)));
      }
      sums = V::greater(sums, pair_sums(sum));
    }
    const Quad needed = V::greater(sums * (127.0F / kSumLimit), pairs * (127.0F / kPairLimit));
    return V::greater(V::greater(needed[0], needed[2]), greatest);
  }

  // The sums of the codes at columns 0 and 1, and at 2 and 3, modulo 4. Counts in 16-bit fields of unsigned bytes.
  template <size_t kCount>
  TOVRIN_INLINE static void sum_codes(const int8_t* codes, int& low, int& high) {
    uint64_t fields = 0;
    TOVRIN_UNROLL
    for (size_t at = 0; at < kCount; at += 8) {
      uint64_t biased = 0;
      std::memcpy(&biased, codes + at, 8);
      biased ^= 0x8080808080808080U;
      fields += (biased & 0x00ff00ff00ff00ffU) + (biased >> 8 & 0x00ff00ff00ff00ffU);
    }
    fields += fields >> 32;
    constexpr int kBias = 128 * kCount / 2;
    low = static_cast<int>(fields & 0xffff) - kBias;
    high = static_cast<int>(fields >> 16 & 0xffff) - kBias;
  }

  TOVRIN_INLINE static uint32_t halves(int low, int high) {
    return static_cast<uint16_t>(low) | static_cast<uint32_t>(high) << 16;
  }

  TOVRIN_INLINE static void fill_terms(Block& block, float scale) {
    constexpr size_t kCount = Layout::kHasMinimums || Simd::kSignedDots ? kShape.group_weights : Layout::kRunWeights;
    constexpr int kOffset = kShape.is_signed() ? -128 : -kZero;
    for (size_t i = 0; i < kWeights / kCount; ++i) {
      int low = 0;
      int high = 0;
      sum_codes<kCount>(block.codes + i * kCount, low, high);
      if constexpr (Simd::kSignedDots && Layout::kGroups > 1) {
        auto* digits = reinterpret_cast<int8_t*>(block.terms);
        const int low_digit = (low + high) & (Layout::kDigitBase - 1);
        digits[i] = static_cast<int8_t>((low + high - low_digit) / Layout::kDigitBase);
        digits[Layout::kGroups + i] = static_cast<int8_t>(low_digit);
      } else if constexpr (Simd::kSignedDots && !Layout::kHasMinimums) {
        block.terms[0] = V::kRounderBits - kZero * (low + high);
      } else if constexpr (Layout::kHasStarts) {
        block.terms[i] = Simd::kWideSums ? kOffset * (low + high) : halves(kOffset * low, kOffset * high);
        if constexpr (Layout::kHasBothTerms)
          block.terms[1] = __builtin_bit_cast(uint32_t, static_cast<float>(low + high) * scale);
      } else if constexpr (Layout::kGroups == 1) {
        block.terms[0] = __builtin_bit_cast(uint32_t, static_cast<float>(low + high) * scale);
      } else {
        const auto sum = static_cast<int16_t>(low + high);
        std::memcpy(reinterpret_cast<std::byte*>(block.terms) + sizeof sum * i, &sum, sizeof sum);
      }
    }
  }

  static void prepare(const float* row, size_t token, const MatmulInput& input) {
    // Block scales run from 1 to kGreatestScale. Integer ones round up.
    constexpr float kLeastScale = Layout::kIntegerScale ? 0 : 1;
    constexpr float kScaleOfGreatest =
        Layout::kIntegerScale ? static_cast<int>(kGreatestScale / kMostWidening) : kGreatestScale;
    constexpr float kJustUnderOne = 1 - 0x1p-20F;  // keeps a whole number from rounding up
    constexpr float kNegligible = 1e-30F;
    const float greatest = greatest_magnitude(row, input.columns);
    const float to_scale = greatest > kNegligible ? kScaleOfGreatest / greatest : 0;
    Layout::row_scale(input, token) = greatest < kInfinity ? greatest / (127 * kScaleOfGreatest) : __builtin_nanf("");

    for (size_t column = 0; column < input.columns; column += kChunkColumns) {
      Block* blocks = Layout::chunk(input, column / kChunkColumns, token);
      const size_t count = V::least(kChunkColumns, input.columns - column) / kWeights;

      // Separate passes, so that the blocks' long chains of dependent instructions overlap.
      float scales[Layout::kChunkBlocks];
      for (size_t b = 0; b < count; ++b) {
        const float scale = V::greater(reach(row + column + b * kWeights) * to_scale, kLeastScale);
        if constexpr (Layout::kIntegerScale) {
          const int whole = scale < kGreatestScale - 1 ? static_cast<int>(scale * kJustUnderOne) + 1 : kGreatestScale;
          blocks[b].scale = Simd::kWideSums ? whole : halves(whole, whole);
          scales[b] = static_cast<float>(whole);
          if constexpr (Simd::kSignedDots) blocks[b].scale = __builtin_bit_cast(uint32_t, scales[b]);
        } else {
          blocks[b].scale = __builtin_bit_cast(uint32_t, scale);
          scales[b] = scale;
        }
      }
      for (size_t b = 0; b < count; ++b) {
        const float to_codes = 127 * to_scale / scales[b];
        for (size_t at = 0; at < kWeights; at += 32) {
          Simd::round_32_to_bytes(row + column + b * kWeights + at, to_codes, blocks[b].codes + at);
        }
      }
      if constexpr (Layout::kHasStarts || Layout::kHasMinimums) {
        for (size_t b = 0; b < count; ++b) fill_terms(blocks[b], scales[b]);
      }
    }
  }
};

}  // namespace tovrin::cpu
