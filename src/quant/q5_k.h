#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "quant/q4_k.h"

namespace tovrin::q5_k {

// Q4_K with a fifth bit.
struct Block : q4_k::Scales {
  std::array<uint8_t, 32> high_bits;  // byte i holds the fifth bit of codes i, i + 32 and so on
  std::array<uint8_t, 128> nibbles;   // each 32 bytes hold one group, and the next one above it

  int code(size_t i) const {
    return (nibbles[i / 64 * 32 + i % 32] >> (i / 32 % 2 * 4) & 15) | (high_bits[i % 32] >> (i / 32) & 1) << 4;
  }

  void decode(float* weights) const { decode_groups_with_minimums(*this, weights); }
};
static_assert(sizeof(Block) == 176);

}  // namespace tovrin::q5_k
