#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/codebook.h"
#include "quant/groups.h"

namespace tovrin::iq1_s {

// Levels stand for -1, 0 and 1, and are all shifted up or down by an eighth. This is the result in eighths.
constexpr int shifted_level(int level, bool down) { return 8 * (level - 1) + (down ? -1 : 1); }

// Eight groups of 32 weights. weight = scale / 8 * group_scale * shifted level
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 32;

  uint16_t scale;  // fp16
  std::array<uint8_t, 32> indices;
  std::array<uint16_t, 8> groups;  // three more bits for each index, three of scale, and the direction of the shift

  int group_scale(size_t g) const { return 2 * (groups[g] >> 12 & 7) + 1; }

  int value(size_t i) const {
    const int index = indices[i / 8] | (groups[i / 32] >> (i / 8 % 4 * 3) & 7) << 8;
    return shifted_level(level_of_8(grids::kIq1[index], i), groups[i / 32] >> 15 != 0);
  }

  void decode(float* weights) const { decode_groups(*this, half_to_float(scale) / 8, weights); }
};
static_assert(sizeof(Block) == 50);

}  // namespace tovrin::iq1_s
