#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/codebook.h"
#include "quant/groups.h"

namespace tovrin::iq2_xxs {

// Eight groups of 32 weights. weight = scale / 8 * group_scale * sign * magnitude
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 32;

  struct Group {
    std::array<uint8_t, 4> indices;
    std::array<uint16_t, 2> halves;

    // Seven signs for each index, then four bits of scale.
    uint32_t signs_and_scale() const { return halves[0] | uint32_t{halves[1]} << 16; }
  };

  uint16_t scale;  // fp16
  std::array<Group, 8> groups;

  int group_scale(size_t g) const { return 2 * static_cast<int>(groups[g].signs_and_scale() >> 28) + 1; }

  int value(size_t i) const {
    const Group& group = groups[i / 32];
    const int level = level_of_8(grids::kIq2Xxs[group.indices[i / 8 % 4]], i);
    return with_sign(kIq2Levels[level], with_parity(group.signs_and_scale() >> (i / 8 % 4 * 7)), i);
  }

  void decode(float* weights) const { decode_groups(*this, half_to_float(scale) / 8, weights); }
};
static_assert(sizeof(Block) == 66);

}  // namespace tovrin::iq2_xxs
