#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/codebook.h"
#include "quant/groups.h"

namespace tovrin::iq3_xxs {

// Eight groups of 32 weights. weight = scale / 2 * group_scale * sign * magnitude
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 32;

  uint16_t scale;  // fp16
  std::array<uint8_t, 64> indices;
  std::array<uint16_t, 16> halves;

  // Seven signs for each 8 weights, then four bits of scale.
  uint32_t signs_and_scale(size_t g) const { return halves[2 * g] | uint32_t{halves[2 * g + 1]} << 16; }

  int group_scale(size_t g) const { return 2 * static_cast<int>(signs_and_scale(g) >> 28) + 1; }

  int value(size_t i) const {
    const int level = level_of_4(grids::kIq3Xxs[indices[i / 4]], i);
    return with_sign(kIq3XxsLevels[level], with_parity(signs_and_scale(i / 32) >> (i / 8 % 4 * 7)), i);
  }

  void decode(float* weights) const { decode_groups(*this, half_to_float(scale) / 2, weights); }
};
static_assert(sizeof(Block) == 98);

}  // namespace tovrin::iq3_xxs
