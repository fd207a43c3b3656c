#pragma once

#include <cstddef>

namespace tovrin {

struct BlockF32 {
  static constexpr size_t kWeights = 1;

  float value;

  void decode(float* weights) const { *weights = value; }
  static BlockF32 encode(const float* weights) { return {*weights}; }
};

}  // namespace tovrin
