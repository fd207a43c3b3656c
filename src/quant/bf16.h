#pragma once

#include <cstddef>
#include <cstdint>

#include "base/half.h"

namespace tovrin::bf16 {

struct Block {
  static constexpr size_t kWeights = 1;

  uint16_t bits;

  void decode(float* weights) const { *weights = bfloat_to_float(bits); }
  static Block encode(const float* weights) { return {float_to_bfloat(*weights)}; }
};

}  // namespace tovrin::bf16
