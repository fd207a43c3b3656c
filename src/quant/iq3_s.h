#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/codebook.h"
#include "quant/groups.h"

namespace tovrin::iq3_s {

// Eight groups of 32 weights. weight = scale * group_scale * sign * (2 * level + 1)
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 32;

  uint16_t scale;  // fp16
  std::array<uint8_t, 64> indices;
  std::array<uint8_t, 8> index_tops;  // one more bit for each index
  std::array<uint8_t, 32> signs;
  std::array<uint8_t, 4> scale_nibbles;

  int group_scale(size_t g) const { return 2 * field(scale_nibbles, g, 4) + 1; }

  int value(size_t i) const {
    const int level = level_of_4(grids::kIq3S[indices[i / 4] | field(index_tops, i / 4, 1) << 8], i);
    return with_sign(2 * level + 1, signs[i / 8], i);
  }

  void decode(float* weights) const { decode_groups(*this, half_to_float(scale), weights); }
};
static_assert(sizeof(Block) == 110);

}  // namespace tovrin::iq3_s
