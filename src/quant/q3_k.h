#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/groups.h"

namespace tovrin::q3_k {

// Sixteen groups of 16 weights. weight = scale * group_scale * (code - 4)
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 16;

  std::array<uint8_t, 32> high_bits;     // byte i holds the third bit of codes i, i + 32 and so on
  std::array<uint8_t, 64> low_bits;      // in each half, byte i holds the rest of codes i, i + 32, i + 64 and i + 96
  std::array<uint8_t, 8> scale_nibbles;  // byte g holds the low four bits of groups g and g + 8
  std::array<uint8_t, 4> scale_tops;     // byte g holds the high two of groups g, g + 4, g + 8 and g + 12
  uint16_t scale;                        // fp16

  int group_scale(size_t g) const {
    return ((scale_nibbles[g % 8] >> (g / 8 * 4) & 15) | (scale_tops[g % 4] >> (g / 4 * 2) & 3) << 4) - 32;
  }

  int value(size_t i) const {
    return ((low_bits[i / 128 * 32 + i % 32] >> (i / 32 % 4 * 2) & 3) | (high_bits[i % 32] >> (i / 32) & 1) << 2) - 4;
  }

  void decode(float* weights) const { decode_groups(*this, half_to_float(scale), weights); }
};
static_assert(sizeof(Block) == 110);

}  // namespace tovrin::q3_k
