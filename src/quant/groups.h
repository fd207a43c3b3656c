// What the decoders of blocks with groups share.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/half.h"

namespace tovrin {

// Field `index` of an array of fields of `bits` bits, the first in the low bits of the first element.
template <typename Array>
constexpr int field(const Array& array, size_t index, size_t bits) {
  const size_t in_one = 8 * sizeof array[0] / bits;
  return static_cast<int>(array[index / in_one] >> (index % in_one * bits) & ((1U << bits) - 1));
}

// weight = step * group_scale * value
template <typename Block>
void decode_groups(const Block& block, float step, float* weights) {
  for (size_t g = 0; g < Block::kWeights / Block::kGroupWeights; ++g) {
    const float group_step = step * static_cast<float>(block.group_scale(g));
    for (size_t i = g * Block::kGroupWeights; i < (g + 1) * Block::kGroupWeights; ++i) {
      weights[i] = group_step * static_cast<float>(block.value(i));
    }
  }
}

// weight = scale * group_scale * code - min_scale * group_min
template <typename Block>
void decode_groups_with_minimums(const Block& block, float* weights) {
  for (size_t g = 0; g < Block::kWeights / Block::kGroupWeights; ++g) {
    const float step = half_to_float(block.scale) * static_cast<float>(block.group_scale(g));
    const float offset = half_to_float(block.min_scale) * static_cast<float>(block.group_min(g));
    for (size_t i = g * Block::kGroupWeights; i < (g + 1) * Block::kGroupWeights; ++i) {
      weights[i] = step * static_cast<float>(block.code(i)) - offset;
    }
  }
}

}  // namespace tovrin
