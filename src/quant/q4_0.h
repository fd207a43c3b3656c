#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "base/half.h"
#include "quant/scaling.h"

namespace tovrin::q4_0 {

// weight = scale * (code - 8)
struct Block {
  static constexpr size_t kWeights = 32;

  uint16_t scale;                   // fp16
  std::array<uint8_t, 16> nibbles;  // byte i holds code i, and code i + 16 above it

  int code(size_t i) const { return nibbles[i % 16] >> (i / 16 * 4) & 15; }

  void decode(float* weights) const {
    const float step = half_to_float(scale);
    for (size_t i = 0; i < kWeights; ++i) weights[i] = step * static_cast<float>(code(i) - 8);
  }

  // The first weight of the largest magnitude becomes code 0, the end of the range that reaches further.
  static Block encode(const float* weights) {
    const int32_t largest = largest_magnitude_bits(weights, kWeights);
    const float* extreme = weights;
    while (magnitude_bits(*extreme) != largest) ++extreme;
    const float step = *extreme / -8;

    Block block{float_to_half(step), {}};
    block.nibbles.fill(0x88);
    if (!is_usable_scale(step)) return block;
    const float inverse = 1 / step;
    std::array<uint8_t, kWeights> codes{};
    for (size_t i = 0; i < kWeights; ++i) {
      codes[i] = std::min<uint8_t>(static_cast<uint8_t>(weights[i] * inverse + 8.5F), 15);
    }
    for (size_t i = 0; i < 16; ++i) block.nibbles[i] = static_cast<uint8_t>(codes[i] | codes[i + 16] << 4);
    return block;
  }
};
static_assert(sizeof(Block) == 18);

}  // namespace tovrin::q4_0
