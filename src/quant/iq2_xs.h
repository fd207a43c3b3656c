#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/codebook.h"
#include "quant/groups.h"

namespace tovrin::iq2_xs {

// Sixteen groups of 16 weights. weight = scale / 8 * group_scale * sign * magnitude
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 16;

  uint16_t scale;                   // fp16
  std::array<uint16_t, 32> eights;  // a 9-bit index, and seven signs above it
  std::array<uint8_t, 8> scale_nibbles;

  int group_scale(size_t g) const { return 2 * field(scale_nibbles, g, 4) + 1; }

  int value(size_t i) const {
    const int level = level_of_8(grids::kIq2Xs[eights[i / 8] & 511], i);
    return with_sign(kIq2Levels[level], with_parity(eights[i / 8] >> 9), i);
  }

  void decode(float* weights) const { decode_groups(*this, half_to_float(scale) / 8, weights); }
};
static_assert(sizeof(Block) == 74);

}  // namespace tovrin::iq2_xs
