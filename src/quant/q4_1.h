#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/half.h"

namespace tovrin::q4_1 {

// weight = scale * code + least
struct Block {
  static constexpr size_t kWeights = 32;

  uint16_t scale;                   // fp16
  uint16_t least;                   // fp16
  std::array<uint8_t, 16> nibbles;  // byte i holds code i, and code i + 16 above it

  int code(size_t i) const { return nibbles[i % 16] >> (i / 16 * 4) & 15; }

  void decode(float* weights) const {
    for (size_t i = 0; i < kWeights; ++i) {
      weights[i] = half_to_float(scale) * static_cast<float>(code(i)) + half_to_float(least);
    }
  }
};
static_assert(sizeof(Block) == 20);

}  // namespace tovrin::q4_1
