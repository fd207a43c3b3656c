#include "text/jinja/operators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "text/jinja/formatting.h"
#include "text/jinja/printing.h"

namespace tovrin::jinja {
namespace {

std::partial_ordering compare_numbers(const Value& a, const Value& b) {
  if (a.is_integral() && b.is_integral()) return a.integer() <=> b.integer();
  if (a.is(Type::kHugeInteger) && b.is(Type::kHugeInteger)) return a.huge_integer() <=> b.huge_integer();
  return a.number() <=> b.number();
}

bool equal_dicts(const Dict& a, const Dict& b, Budget& budget) {
  if (a.size() != b.size()) return false;
  for (const auto& [key, value] : a) {
    const Value* other = b.find(key);
    if (other == nullptr || !equal(value, *other, budget)) return false;
  }
  return true;
}

size_t common_prefix(const List& a, const List& b, Budget& budget) {
  size_t count = 0;
  while (count < a.size() && count < b.size() && equal(a[count], b[count], budget)) ++count;
  return count;
}

bool contains(const Value& container, const Value& item, Budget& budget) {
  if (container.is_string()) return find(container.bytes(), item.bytes(), 0, budget) != std::string_view::npos;
  if (container.is(Type::kDict)) return container.dict().find(item) != nullptr;
  const Items items(container, budget);
  for (const Value& candidate : items) {
    if (!equal(candidate, item, budget)) continue;
    if (container.is(Type::kGenerator)) container.list().consumed -= items.end() - &candidate - 1;
    return true;
  }
  return false;
}

bool is_list_or_tuple(const Value& value) { return value.is(Type::kList) || value.is(Type::kTuple); }

[[noreturn]] void fail_operands(std::string_view verb, const Value& a, const Value& b) {
  a.require_defined();
  b.require_defined();
  fail("cannot {} {} and {}", verb, a.type_name(), b.type_name());
}

void require_no_overflow(bool overflowed) {
  if (overflowed) fail("an integer does not fit 64 bits");
}

int64_t integer_power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) require_no_overflow(__builtin_mul_overflow(result, base, &result));
    if (exponent > 1) require_no_overflow(__builtin_mul_overflow(base, base, &base));
  }
  return result;
}

int64_t compute_integers(Operator operation, int64_t a, int64_t b) {
  int64_t result = 0;
  if (operation == Operator::kPower) return integer_power(a, b);
  if (operation == Operator::kAdd) {
    require_no_overflow(__builtin_add_overflow(a, b, &result));
  } else if (operation == Operator::kSubtract) {
    require_no_overflow(__builtin_sub_overflow(a, b, &result));
  } else if (operation == Operator::kMultiply) {
    require_no_overflow(__builtin_mul_overflow(a, b, &result));
  } else if (b == -1) {  // The hardware traps on the most negative dividend.
    if (operation == Operator::kFloorDivide) require_no_overflow(__builtin_sub_overflow(0, a, &result));
  } else {
    const int64_t borrow = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
    result = operation == Operator::kFloorDivide ? a / b - borrow : a % b + borrow * b;
  }
  return result;
}

double compute_floats(Operator operation, double a, double b) {
  if (operation == Operator::kAdd) return a + b;
  if (operation == Operator::kSubtract) return a - b;
  if (operation == Operator::kMultiply) return a * b;
  if (operation == Operator::kDivide) return a / b;
  if (operation == Operator::kPower) {
    const double power = std::pow(a, b);
    if (std::isfinite(a) && std::isfinite(b) && !std::isfinite(power)) fail("{} ** {} has no finite value", a, b);
    return power;
  }
  double remainder = std::fmod(a, b);
  double quotient = std::round((a - remainder) / b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) {
    remainder += b;
    quotient -= 1;
  }
  return operation == Operator::kModulo ? std::copysign(remainder, b) : std::copysign(quotient, a / b);
}

Value compute_numbers(Operator operation, const Value& a, const Value& b) {
  const bool divides = operation >= Operator::kDivide && operation <= Operator::kModulo;
  if (divides && b.number() == 0) fail("division by zero");
  if (a.is(Type::kFloat) || b.is(Type::kFloat) || operation == Operator::kDivide ||
      (operation == Operator::kPower && b.number() < 0)) {
    return Value(compute_floats(operation, a.number(), b.number()));
  }
  return Value(compute_integers(operation, a.integer(), b.integer()));
}

Value add_strings(const Value& a, const Value& b, Budget& budget) {
  if (!a.is_markup() && !b.is_markup()) return a.followed_by(b.text(), budget);
  return escape_html(a, budget).followed_by(escape_html(b, budget).text(), budget).with_markup(true);
}

Value add_lists(const Value& a, const Value& b, Budget& budget) {
  List joined(budget);
  for (const Value& item : a.list()) joined.push(item);
  for (const Value& item : b.list()) joined.push(item);
  return Value(std::move(joined), a.type());
}

Value repeat(const Value& sequence, int64_t count, Budget& budget) {
  if (!sequence.is_true()) return sequence;
  if (sequence.is_string()) {
    Text text(budget);
    for (int64_t i = 0; i < count; ++i) text.append(sequence.text());
    return Value(std::move(text)).with_markup(sequence.is_markup());
  }
  List items(budget);
  for (int64_t i = 0; i < count; ++i) {
    for (const Value& item : sequence.list()) items.push(item);
  }
  return Value(std::move(items), sequence.type());
}

}  // namespace

bool equal(const Value& a, const Value& b, Budget& budget) {
  budget.spend();
  if (a.is_number() && b.is_number()) return std::is_eq(compare_numbers(a, b));
  if (a.type() != b.type()) return false;
  if (a.is_undefined() || a.is_same(b)) return true;
  if (a.is_string()) {
    if (a.bytes().size() != b.bytes().size()) return false;
    budget.spend(a.bytes().size() / 32);
    return a.bytes() == b.bytes();
  }
  if (a.is(Type::kDict)) return equal_dicts(a.dict(), b.dict(), budget);
  if (!a.holds_list() || a.is(Type::kGenerator)) return false;
  return a.list().size() == b.list().size() && common_prefix(a.list(), b.list(), budget) == a.list().size();
}

std::partial_ordering compare(const Value& a, const Value& b, Budget& budget) {
  budget.spend();
  if (a.is_number() && b.is_number()) return compare_numbers(a, b);
  if (a.is_string() && b.is_string()) {  // UTF-8 sorts as its code points do.
    budget.spend(std::min(a.bytes().size(), b.bytes().size()) / 32);
    return a.bytes().compare(b.bytes()) <=> 0;
  }
  if (!is_list_or_tuple(a) || a.type() != b.type()) fail_operands("order", a, b);
  const size_t same = common_prefix(a.list(), b.list(), budget);
  if (same == a.list().size() || same == b.list().size()) return a.list().size() <=> b.list().size();
  return compare(a.list()[same], b.list()[same], budget);
}

std::vector<size_t> sorted_order(const List& keys, bool descending, Budget& budget) {
  std::vector<size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::is_lt(compare(keys[descending ? b : a], keys[descending ? a : b], budget));
  });
  return order;
}

bool holds(Operator comparison, const Value& a, const Value& b, Budget& budget) {
  if (comparison == Operator::kEqual) return equal(a, b, budget);
  if (comparison == Operator::kNotEqual) return !equal(a, b, budget);
  if (comparison == Operator::kIn) return contains(b, a, budget);
  if (comparison == Operator::kNotIn) return !contains(b, a, budget);
  const std::partial_ordering order = compare(a, b, budget);
  if (comparison == Operator::kLess) return std::is_lt(order);
  if (comparison == Operator::kLessOrEqual) return std::is_lteq(order);
  return comparison == Operator::kGreater ? std::is_gt(order) : std::is_gteq(order);
}

Value compute(Operator operation, const Value& a, const Value& b, Budget& budget) {
  budget.spend();
  if (operation == Operator::kConcatenate) return to_string(a, budget).followed_by(to_string(b, budget).text(), budget);
  if (a.is_number() && b.is_number()) return compute_numbers(operation, a, b);
  if (operation == Operator::kAdd) {
    if (a.is_string() && b.is_string()) return add_strings(a, b, budget);
    if (is_list_or_tuple(a) && a.type() == b.type()) return add_lists(a, b, budget);
  } else if (operation == Operator::kMultiply) {
    if ((a.is_string() || is_list_or_tuple(a)) && b.is_integral()) return repeat(a, b.integer(), budget);
    if ((b.is_string() || is_list_or_tuple(b)) && a.is_integral()) return repeat(b, a.integer(), budget);
  } else if (operation == Operator::kModulo && a.is_string()) {
    return format_percent(a, b, budget);
  }
  static constexpr std::array kVerbs = {"add",    "subtract", "join",       "multiply",
                                        "divide", "divide",   "apply % to", "apply ** to"};
  fail_operands(kVerbs.at(static_cast<size_t>(operation) - static_cast<size_t>(Operator::kAdd)), a, b);
}

Value negate(const Value& number, Budget& budget) {
  if (!number.is_number()) number.fail_expecting("a number");
  return number.is(Type::kFloat) ? Value(-number.number()) : compute(Operator::kSubtract, Value(0), number, budget);
}

}  // namespace tovrin::jinja
