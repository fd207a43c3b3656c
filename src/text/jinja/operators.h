// Python's operators.
#pragma once

#include <compare>
#include <vector>

#include "text/jinja/value.h"

namespace tovrin::jinja {

enum class Operator : uint8_t {
  kOr,
  kAnd,
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kIn,
  kNotIn,
  kAdd,
  kSubtract,
  kConcatenate,
  kMultiply,
  kDivide,
  kFloorDivide,
  kModulo,
  kPower,
};

bool equal(const Value& a, const Value& b, Budget& budget);
std::partial_ordering compare(const Value& a, const Value& b, Budget& budget);
// The indices of `keys` in sorted order. Equal keys keep their order, in either direction.
std::vector<size_t> sorted_order(const List& keys, bool descending, Budget& budget);

// For kEqual to kNotIn.
bool holds(Operator comparison, const Value& a, const Value& b, Budget& budget);
// For kAdd to kPower.
Value compute(Operator operation, const Value& a, const Value& b, Budget& budget);
Value negate(const Value& number, Budget& budget);

}  // namespace tovrin::jinja
