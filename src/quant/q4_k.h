#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/groups.h"

namespace tovrin::q4_k {

// Eight groups of 32 weights. weight = scale * group_scale * code - min_scale * group_min
struct Scales {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 32;

  uint16_t scale;      // fp16
  uint16_t min_scale;  // fp16
  // Six bits for each group's scale and minimum. Bytes 0-3 hold the first four scales, and bytes 4-7 their minimums.
  // The last four groups keep their low nibbles in bytes 8-11, and their high bits at the top of bytes 0-7.
  std::array<uint8_t, 12> groups;

  int group_scale(size_t g) const { return g < 4 ? groups[g] & 63 : (groups[g + 4] & 15) | groups[g - 4] >> 6 << 4; }
  int group_min(size_t g) const { return g < 4 ? groups[g + 4] & 63 : groups[g + 4] >> 4 | groups[g] >> 6 << 4; }
};

struct Block : Scales {
  std::array<uint8_t, 128> nibbles;  // each 32 bytes hold one group, and the next one above it

  int code(size_t i) const { return nibbles[i / 64 * 32 + i % 32] >> (i / 32 % 2 * 4) & 15; }

  void decode(float* weights) const { decode_groups_with_minimums(*this, weights); }
};
static_assert(sizeof(Block) == 144);

}  // namespace tovrin::q4_k
