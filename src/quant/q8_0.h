#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "base/half.h"
#include "quant/scaling.h"

namespace tovrin::q8_0 {

// weight = scale * code
struct Block {
  static constexpr size_t kWeights = 32;

  uint16_t scale;  // fp16
  std::array<int8_t, kWeights> codes;

  void decode(float* weights) const {
    const float step = half_to_float(scale);
    for (size_t i = 0; i < kWeights; ++i) weights[i] = step * static_cast<float>(codes[i]);
  }

  // The largest magnitude becomes 127. Halves round away from zero.
  static Block encode(const float* weights) {
    constexpr float kJustUnderHalf = 0x1.fffffep-2F;  // adding 0.5 itself would carry this very value up to 1
    const float step = std::bit_cast<float>(largest_magnitude_bits(weights, kWeights)) / 127;
    Block block{float_to_half(step), {}};
    if (!is_usable_scale(step)) return block;
    const float inverse = 1 / step;
    for (size_t i = 0; i < kWeights; ++i) {
      const float code = weights[i] * inverse;
      block.codes[i] = static_cast<int8_t>(code + std::copysign(kJustUnderHalf, code));
    }
    return block;
  }
};
static_assert(sizeof(Block) == 34);

}  // namespace tovrin::q8_0
