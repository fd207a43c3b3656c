// Activations as 8-bit codes, in blocks as long as the weights' blocks.
#pragma once

#include "backends/cpu/loops/vectors.h"

namespace tovrin::cpu {

// The input holds a float for each token, its row scale, and then the blocks as [chunk][token][block]. An activation is
// code * block scale * row scale. NaN or infinity in a row makes its row scale NaN, so that rounding cannot hide it.
template <class Simd, class Format>
struct QuantizedInput {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Ints = typename Simd::Ints;
  static constexpr size_t kWeights = Format::kBlockWeights;
  static constexpr size_t kGroups = kWeights / Format::kGroupWeights;
  static constexpr size_t kChunkBlocks = kChunkColumns / kWeights;
  static_assert(Format::kZero == 0 || !Format::kHasMinimums, "fold the zero into the minimums");

  // The 16-bit sums of a group are widened by an integer multiplication. Where the weights have no scale to put there,
  // it takes the activations' block scale for free.
  static constexpr bool kIntegerScale = kGroups == 1 && !Format::kSignedCodes;
  static constexpr float kGreatestScale = 32767;

  struct Block {
    int8_t codes[kWeights];

    // With minimums: each group's sum of codes. Otherwise, what a group's two 16-bit sums start from: -kZero times the
    // codes that each collects, so that the weights' codes can stay unsigned.
    int16_t terms[Format::kHasMinimums ? kGroups : 2 * kGroups];

    union {
      float scale;
      int16_t integer_scale[2];  // twice the same
    };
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

  // The sums of the codes at columns 0 and 1, and at 2 and 3, modulo 4. Counts in 16-bit fields of unsigned bytes.
  TOVRIN_INLINE static void sum_group(const int8_t* codes, int& low, int& high) {
    uint64_t fields = 0;
    TOVRIN_UNROLL
    for (size_t at = 0; at < Format::kGroupWeights; at += 8) {
      uint64_t biased = 0;
      std::memcpy(&biased, codes + at, 8);
      biased ^= 0x8080808080808080U;
      fields += (biased & 0x00ff00ff00ff00ffU) + (biased >> 8 & 0x00ff00ff00ff00ffU);
    }
    fields += fields >> 32;
    constexpr int kBias = 128 * Format::kGroupWeights / 2;
    low = static_cast<int>(fields & 0xffff) - kBias;
    high = static_cast<int>(fields >> 16 & 0xffff) - kBias;
  }

  TOVRIN_INLINE static void fill_terms(Block& block) {
    for (size_t group = 0; group < kGroups; ++group) {
      int low = 0;
      int high = 0;
      sum_group(block.codes + group * Format::kGroupWeights, low, high);
      if constexpr (Format::kHasMinimums) {
        block.terms[group] = static_cast<int16_t>(low + high);
      } else {
        block.terms[2 * group] = static_cast<int16_t>(-Format::kZero * low);
        block.terms[2 * group + 1] = static_cast<int16_t>(-Format::kZero * high);
      }
    }
  }

  static void prepare(const float* row, size_t token, const MatmulInput& input) {
    // Block scales run from 1 to kGreatestScale, so the finest step is 2^-22 of the row's greatest. Integer ones round
    // up.
    constexpr float kLeastScale = kIntegerScale ? 0 : 1;
    constexpr float kNegligible = 1e-30F;
    const float greatest = greatest_magnitude(row, input.columns);
    const float to_scale = greatest > kNegligible ? kGreatestScale / greatest : 0;
    row_scale(input, token) = greatest < kInfinity ? greatest / (127 * kGreatestScale) : __builtin_nanf("");

    for (size_t column = 0; column < input.columns; column += kChunkColumns) {
      Block* blocks = chunk(input, column / kChunkColumns, token);
      const size_t count = V::least(kChunkColumns, input.columns - column) / kWeights;

      // Separate passes, so that the blocks' long chains of dependent instructions overlap.
      float to_codes[kChunkBlocks];
      for (size_t b = 0; b < count; ++b) {
        const float exact = greatest_magnitude(row + column + b * kWeights, kWeights) * to_scale;
        float scale = exact > kLeastScale ? exact : kLeastScale;
        if constexpr (kIntegerScale) {
          const auto whole = static_cast<int16_t>(scale < kGreatestScale - 1 ? scale + 1 : kGreatestScale);
          blocks[b].integer_scale[0] = blocks[b].integer_scale[1] = whole;
          scale = whole;
        } else {
          blocks[b].scale = scale;
        }
        to_codes[b] = 127 * to_scale / scale;
      }
      for (size_t b = 0; b < count; ++b) {
        for (size_t at = 0; at < kWeights; at += 32) {
          Simd::round_32_to_bytes(row + column + b * kWeights + at, to_codes[b], blocks[b].codes + at);
        }
      }
      if constexpr (!Format::kSignedCodes) {
        for (size_t b = 0; b < count; ++b) fill_terms(blocks[b]);
      }
    }
  }
};

}  // namespace tovrin::cpu
