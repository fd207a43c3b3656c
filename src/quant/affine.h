// Tovrin's own formats, which no file stores. They hold MNN's weights as they are: its scales can be fp32, and have an
// offset that Q4_1's fp16 would round.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/half.h"

namespace tovrin::affine {

// weight = scale * value + centre, where a value is a signed number of kBits. `Number` is float, or uint16_t for fp16.
template <size_t kBits, size_t kSize, typename Number = float>
struct Block {
  static constexpr size_t kWeights = kSize;

  Number scale;
  Number centre;
  // With 8 bits, the values. With 4, each 32 lie as in Q4_0: byte i holds value i plus 8, and value i + 16 above it.
  std::array<uint8_t, kSize * kBits / 8> codes;

  int value(size_t i) const {
    if constexpr (kBits == 8) return static_cast<int8_t>(codes[i]);
    return (codes[i / 32 * 16 + i % 16] >> (i / 16 % 2 * 4) & 15) - 8;
  }

  void decode(float* weights) const {
    const float step = widened(scale);
    const float offset = widened(centre);
    for (size_t i = 0; i < kWeights; ++i) weights[i] = step * static_cast<float>(value(i)) + offset;
  }

 private:
  static float widened(float number) { return number; }
  static float widened(uint16_t half) { return half_to_float(half); }
};
static_assert(sizeof(Block<4, 128>) == 72 && sizeof(Block<4, 64, uint16_t>) == 36 && sizeof(Block<8, 32>) == 40);

}  // namespace tovrin::affine
