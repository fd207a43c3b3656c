// What the encoders share. They avoid branches and float comparisons in their loops, which compilers then vectorise.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace tovrin {

// Orders floats by magnitude, with infinity above every number and NaN above that.
constexpr int32_t magnitude_bits(float value) { return std::bit_cast<int32_t>(value) & 0x7fffffff; }

inline int32_t largest_magnitude_bits(const float* weights, size_t count) {
  int32_t largest = 0;
  for (size_t i = 0; i < count; ++i) largest = std::max(largest, magnitude_bits(weights[i]));
  return largest;
}

// Whether weights can be divided by `scale` into codes. If not, the scale alone decides what the block decodes to:
// zeros if it is tiny, and NaN if a weight was not finite, so that the damage shows in the logits.
inline bool is_usable_scale(float scale) { return std::isfinite(scale) && scale != 0 && std::isfinite(1 / scale); }

}  // namespace tovrin
