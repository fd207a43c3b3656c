#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/iq1_s.h"

namespace tovrin::iq1_m {

// IQ1_S with groups of 16 weights, and a shift for each 8.
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 16;

  std::array<uint8_t, 32> indices;
  std::array<uint8_t, 16> index_tops;  // for each index, three more bits and the direction of the shift
  std::array<uint16_t, 4> scales;      // three bits for each of four groups, then a nibble of the block's fp16 scale

  int group_scale(size_t g) const { return 2 * (scales[g / 4] >> (g % 4 * 3) & 7) + 1; }

  int value(size_t i) const {
    const int top = field(index_tops, i / 8, 4);
    return iq1_s::shifted_level(level_of_8(grids::kIq1[indices[i / 8] | (top & 7) << 8], i), top >= 8);
  }

  void decode(float* weights) const {
    const int scale = scales[0] >> 12 | scales[1] >> 12 << 4 | scales[2] >> 12 << 8 | scales[3] >> 12 << 12;
    decode_groups(*this, half_to_float(static_cast<uint16_t>(scale)) / 8, weights);
  }
};
static_assert(sizeof(Block) == 56);

}  // namespace tovrin::iq1_m
