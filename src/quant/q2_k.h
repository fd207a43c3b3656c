#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/groups.h"

namespace tovrin::q2_k {

// Sixteen groups of 16 weights. weight = scale * group_scale * code - min_scale * group_min
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 16;

  std::array<uint8_t, 16> groups;  // a group's scale, and its minimum above it
  std::array<uint8_t, 64> codes;   // in each half, byte i holds codes i, i + 32, i + 64 and i + 96
  uint16_t scale;                  // fp16
  uint16_t min_scale;              // fp16

  int group_scale(size_t g) const { return groups[g] & 15; }
  int group_min(size_t g) const { return groups[g] >> 4; }
  int code(size_t i) const { return codes[i / 128 * 32 + i % 32] >> (i / 32 % 4 * 2) & 3; }

  void decode(float* weights) const { decode_groups_with_minimums(*this, weights); }
};
static_assert(sizeof(Block) == 84);

}  // namespace tovrin::q2_k
