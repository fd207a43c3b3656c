// Jinja's tests: what follows `is`.
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace tovrin::jinja {
namespace {

template <Type... kTypes>
Value has_type(const Value& self, Arguments& /*arguments*/) {
  return Value((self.is(kTypes) || ...));
}

template <bool kExpected>
Value is_boolean(const Value& self, Arguments& /*arguments*/) {
  return Value(self.is_same(Value(kExpected)));
}

template <Operator kComparison>
Value compares(const Value& self, Arguments& arguments) {
  return Value(holds(kComparison, self, arguments.take("other"), arguments.budget));
}

Value has_remainder(const Value& number, const Value& divisor, int remainder, Budget& budget) {
  return Value(equal(compute(Operator::kModulo, number, divisor, budget), Value(remainder), budget));
}

Value call_string_method(const Value& self, std::string_view name, Arguments& arguments) {
  return find_builtin(string_methods(), name)->call(to_string(self, arguments.budget), arguments);
}

Value is_iterable(const Value& self, Arguments& /*arguments*/) {
  return Value(self.holds_list() || self.is_string() || self.is(Type::kDict) || self.is_undefined());
}

constexpr NamedBuiltin kTests[] = {
    {"defined", [](const Value& self, Arguments&) { return Value(!self.is_undefined()); }},
    {"undefined", has_type<Type::kUndefined>},
    {"none", has_type<Type::kNone>},
    {"boolean", has_type<Type::kBool>},
    {"true", is_boolean<true>},
    {"false", is_boolean<false>},
    {"integer", has_type<Type::kInteger, Type::kHugeInteger>},
    {"float", has_type<Type::kFloat>},
    {"number", [](const Value& self, Arguments&) { return Value(self.is_number()); }},
    {"string", has_type<Type::kString>},
    {"mapping", has_type<Type::kDict>},
    {"sequence", has_type<Type::kString, Type::kList, Type::kTuple, Type::kRange, Type::kDict, Type::kUndefined>},
    {"iterable", is_iterable},
    {"callable", has_type<Type::kFunction, Type::kLoop, Type::kUndefined>},
    {"escaped", [](const Value& self, Arguments&) { return Value(self.is_markup()); }},
    {"sameas", [](const Value& self, Arguments& arguments) { return Value(self.is_same(arguments.take("other"))); }},
    {"odd", [](const Value& self, Arguments& arguments) { return has_remainder(self, Value(2), 1, arguments.budget); }},
    {"even",
     [](const Value& self, Arguments& arguments) { return has_remainder(self, Value(2), 0, arguments.budget); }},
    {"divisibleby",
     [](const Value& self, Arguments& arguments) {
       return has_remainder(self, arguments.take("num"), 0, arguments.budget);
     }},
    {"lower", [](const Value& self, Arguments& arguments) { return call_string_method(self, "islower", arguments); }},
    {"upper", [](const Value& self, Arguments& arguments) { return call_string_method(self, "isupper", arguments); }},
    {"filter", [](const Value& self, Arguments&) { return Value(self.is_string() && find_filter(self.bytes())); }},
    {"test", [](const Value& self, Arguments&) { return Value(self.is_string() && find_test(self.bytes())); }},
    {"in", compares<Operator::kIn>},
    {"==", compares<Operator::kEqual>},
    {"eq", compares<Operator::kEqual>},
    {"equalto", compares<Operator::kEqual>},
    {"!=", compares<Operator::kNotEqual>},
    {"ne", compares<Operator::kNotEqual>},
    {"<", compares<Operator::kLess>},
    {"lt", compares<Operator::kLess>},
    {"lessthan", compares<Operator::kLess>},
    {"<=", compares<Operator::kLessOrEqual>},
    {"le", compares<Operator::kLessOrEqual>},
    {">", compares<Operator::kGreater>},
    {"gt", compares<Operator::kGreater>},
    {"greaterthan", compares<Operator::kGreater>},
    {">=", compares<Operator::kGreaterOrEqual>},
    {"ge", compares<Operator::kGreaterOrEqual>},
};

}  // namespace

std::span<const NamedBuiltin> tests() { return kTests; }

}  // namespace tovrin::jinja
