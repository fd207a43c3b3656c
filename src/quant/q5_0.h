#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/half.h"

namespace tovrin::q5_0 {

// weight = scale * (code - 16)
struct Block {
  static constexpr size_t kWeights = 32;

  uint16_t scale;                    // fp16
  std::array<uint8_t, 4> high_bits;  // bit i is the fifth bit of code i
  std::array<uint8_t, 16> nibbles;   // byte i holds the rest of code i, and of code i + 16 above it

  int code(size_t i) const { return (nibbles[i % 16] >> (i / 16 * 4) & 15) | (high_bits[i / 8] >> (i % 8) & 1) << 4; }

  void decode(float* weights) const {
    const float step = half_to_float(scale);
    for (size_t i = 0; i < kWeights; ++i) weights[i] = step * static_cast<float>(code(i) - 16);
  }
};
static_assert(sizeof(Block) == 22);

}  // namespace tovrin::q5_0
