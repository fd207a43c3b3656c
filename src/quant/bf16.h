#pragma once

#include <cstddef>
#include <cstdint>

#include "base/half.h"

namespace tovrin {

struct BlockBF16 {
  static constexpr size_t kWeights = 1;

  uint16_t bits;

  void decode(float* weights) const { *weights = bfloat_to_float(bits); }
  static BlockBF16 encode(const float* weights) { return {float_to_bfloat(*weights)}; }
};

}  // namespace tovrin
