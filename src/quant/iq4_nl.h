#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/half.h"

namespace tovrin::iq4_nl {

// Part of the file format: ggml's kvalues_iq4nl.
inline constexpr int kValues[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

// weight = scale * kValues[code]
struct Block {
  static constexpr size_t kWeights = 32;

  uint16_t scale;                   // fp16
  std::array<uint8_t, 16> nibbles;  // byte i holds code i, and code i + 16 above it

  int value(size_t i) const { return kValues[nibbles[i % 16] >> (i / 16 * 4) & 15]; }

  void decode(float* weights) const {
    for (size_t i = 0; i < kWeights; ++i) weights[i] = half_to_float(scale) * static_cast<float>(value(i));
  }
};
static_assert(sizeof(Block) == 18);

}  // namespace tovrin::iq4_nl
