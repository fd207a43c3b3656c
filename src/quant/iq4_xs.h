#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/groups.h"
#include "quant/iq4_nl.h"

namespace tovrin::iq4_xs {

// Eight groups of 32 weights, with the codes of IQ4_NL. weight = scale * group_scale * value
struct Block {
  static constexpr size_t kWeights = 256;
  static constexpr size_t kGroupWeights = 32;

  uint16_t scale;                        // fp16
  std::array<uint8_t, 2> scale_tops;     // the high two bits of each group's scale
  std::array<uint8_t, 4> scale_nibbles;  // and the low four
  std::array<uint8_t, 128> nibbles;      // in each group, byte i holds code i, and code i + 16 above it

  int group_scale(size_t g) const { return (field(scale_nibbles, g, 4) | field(scale_tops, g, 2) << 4) - 32; }
  int value(size_t i) const { return iq4_nl::kValues[nibbles[i / 32 * 16 + i % 16] >> (i / 16 % 2 * 4) & 15]; }

  void decode(float* weights) const { decode_groups(*this, half_to_float(scale), weights); }
};
static_assert(sizeof(Block) == 136);

}  // namespace tovrin::iq4_xs
