#pragma once

#include <cstddef>

namespace tovrin::f32 {

struct Block {
  static constexpr size_t kWeights = 1;

  float value;

  void decode(float* weights) const { *weights = value; }
  static Block encode(const float* weights) { return {*weights}; }
};

}  // namespace tovrin::f32
