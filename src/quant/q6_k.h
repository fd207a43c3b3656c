#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/groups.h"

namespace tovrin::q6_k {

// Sixteen groups of 16 weights. weight = scale * group_scale * (code - 32)
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 16;

  // Each half of the block has its own half of both arrays.
  std::array<uint8_t, 128> nibbles;   // byte i holds the low four bits of codes i and i + 64
  std::array<uint8_t, 64> high_bits;  // byte i holds the high two bits of codes i, i + 32, i + 64 and i + 96
  std::array<int8_t, 16> group_scales;
  uint16_t scale;  // fp16

  int group_scale(size_t g) const { return group_scales[g]; }

  int value(size_t i) const {
    const size_t half = i / 128;
    const int low = nibbles[half * 64 + i % 64] >> (i / 64 % 2 * 4) & 15;
    const int high = high_bits[half * 32 + i % 32] >> (i / 32 % 4 * 2) & 3;
    return (low | high << 4) - 32;
  }

  void decode(float* weights) const { decode_groups(*this, half_to_float(scale), weights); }
};
static_assert(sizeof(Block) == 210);

}  // namespace tovrin::q6_k
