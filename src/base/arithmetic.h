#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.h"

namespace tovrin {

static_assert(sizeof(size_t) == 8, "offsets into weights need 64 bits");

// For sizes that come from a file or a user.
inline uint64_t checked_add(uint64_t a, uint64_t b) {
  uint64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("the size {} + {} does not fit 64 bits", a, b);
  return sum;
}

inline uint64_t checked_multiply(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("the size {} x {} does not fit 64 bits", a, b);
  return product;
}

constexpr size_t ceil_div(size_t value, size_t divisor) { return value / divisor + (value % divisor != 0 ? 1 : 0); }
constexpr size_t round_up(size_t value, size_t multiple) { return ceil_div(value, multiple) * multiple; }

}  // namespace tovrin
