#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "text/jinja/value.h"

namespace tovrin::jinja {

// The arguments of one call. The callee takes its parameters in order, each by position or else by name.
class Arguments {
 public:
  Arguments(std::string_view callee, Budget& call_budget) : budget(call_budget), callee_(callee), memory_(budget, 0) {}

  void add(Value value);
  void add(Value name, Value value);

  std::optional<Value> take_optional(std::string_view name);
  Value take(std::string_view name);
  Value take(std::string_view name, Value fallback) { return take_optional(name).value_or(std::move(fallback)); }
  bool take_flag(std::string_view name) { return take(name, Value(false)).is_true(); }
  int64_t take_integer(std::string_view name, int64_t fallback) { return take(name, Value(fallback)).integer(); }
  std::optional<Value> take_keyword(std::string_view name);

  // All that are left.
  List take_positional();
  Dict take_keywords();
  bool has_positional() const { return next_ < positional_.size(); }

  // Throws if any are left.
  void finish() const;

  Budget& budget;

 private:
  std::string_view callee_;
  Reservation memory_;
  std::vector<Value> positional_;
  size_t next_ = 0;
  std::vector<std::pair<Value, Value>> keywords_;
};

}  // namespace tovrin::jinja
