#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/groups.h"

namespace tovrin::q5_1 {

// weight = scale * code + least
struct Block {
  static constexpr size_t kWeights = 32;

  uint16_t scale;                    // fp16
  uint16_t least;                    // fp16
  std::array<uint8_t, 4> high_bits;  // bit i is the fifth bit of code i
  std::array<uint8_t, 16> nibbles;   // byte i holds the rest of code i, and of code i + 16 above it

  int code(size_t i) const { return (nibbles[i % 16] >> (i / 16 * 4) & 15) | field(high_bits, i, 1) << 4; }

  void decode(float* weights) const {
    for (size_t i = 0; i < kWeights; ++i) {
      weights[i] = half_to_float(scale) * static_cast<float>(code(i)) + half_to_float(least);
    }
  }
};
static_assert(sizeof(Block) == 24);

}  // namespace tovrin::q5_1
