#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/codebook.h"
#include "quant/groups.h"

namespace tovrin::iq2_s {

// Sixteen groups of 16 weights. weight = scale / 8 * group_scale * sign * magnitude
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 16;

  uint16_t scale;  // fp16
  std::array<uint8_t, 32> indices;
  std::array<uint8_t, 32> signs;
  std::array<uint8_t, 8> index_tops;  // two more bits for each index
  std::array<uint8_t, 8> scale_nibbles;

  int group_scale(size_t g) const { return 2 * field(scale_nibbles, g, 4) + 1; }

  int value(size_t i) const {
    const int level = level_of_8(grids::kIq2S[indices[i / 8] | field(index_tops, i / 8, 2) << 8], i);
    return with_sign(kIq2Levels[level], signs[i / 8], i);
  }

  void decode(float* weights) const { decode_groups(*this, half_to_float(scale) / 8, weights); }
};
static_assert(sizeof(Block) == 82);

}  // namespace tovrin::iq2_s
