#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace tovrin::mxfp4 {

// Twice the values of the 4-bit floats (E2M1) of the OCP Microscaling Formats specification.
inline constexpr int kValues[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// weight = 2^(exponent - 128) * kValues[code]. As in ggml, an exponent of 255 is a number too.
struct Block {
  static constexpr size_t kWeights = 32;

  uint8_t exponent;
  std::array<uint8_t, 16> nibbles;  // byte i holds code i, and code i + 16 above it

  int value(size_t i) const { return kValues[nibbles[i % 16] >> (i / 16 * 4) & 15]; }

  void decode(float* weights) const {
    const float step = std::ldexp(1.0F, exponent - 128);
    for (size_t i = 0; i < kWeights; ++i) weights[i] = step * static_cast<float>(value(i));
  }
};
static_assert(sizeof(Block) == 17);

}  // namespace tovrin::mxfp4
