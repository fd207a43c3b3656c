#include "text/jinja/access.h"
#include "text/jinja/interpreter.h"
#include "text/jinja/loop.h"

namespace tovrin::jinja {

Value Interpreter::evaluate(const Expression& expression, Scope& scope) {
  const int outer_line = enter(expression.line);
  Value result = dispatch(expression, scope);
  leave(outer_line);
  return result;
}

Value Interpreter::dispatch(const Expression& expression, Scope& scope) {
  switch (expression.kind) {
    case Expression::Kind::kName:
      return look_up(expression.value.bytes(), scope);
    case Expression::Kind::kList:
    case Expression::Kind::kTuple:
      return evaluate_list(expression, scope);
    case Expression::Kind::kDict:
      return evaluate_dict(expression, scope);
    case Expression::Kind::kAttribute:
    case Expression::Kind::kItem:
    case Expression::Kind::kSlice:
      return evaluate_access(expression, scope);
    case Expression::Kind::kCall:
      return evaluate_call(expression, scope, nullptr);
    case Expression::Kind::kFilter:
    case Expression::Kind::kTest:
      return evaluate_builtin(expression, scope);
    case Expression::Kind::kNot:
    case Expression::Kind::kMinus:
    case Expression::Kind::kPlus:
      return evaluate_unary(expression, scope);
    case Expression::Kind::kChain:
      return evaluate_chain(expression, scope);
    case Expression::Kind::kConditional:
      return evaluate_conditional(expression, scope);
    case Expression::Kind::kKeyword:
    case Expression::Kind::kSpread:
    case Expression::Kind::kSpreadDict:
      return evaluate(*expression.operands[0], scope);
    case Expression::Kind::kCaptured:
      return std::exchange(captured_, Value());
    case Expression::Kind::kConstant:
      break;
  }
  return expression.value;
}

Value Interpreter::look_up(std::string_view name, const Scope& scope) const {
  const Value* value = scope.find(name);
  if (value == nullptr) value = variables_.find(name);
  if (value == nullptr) value = globals_.find(name);
  return value != nullptr ? *value : Value::undefined(fmt::format("'{}' is undefined", name));
}

Value Interpreter::evaluate_list(const Expression& list, Scope& scope) {
  List items(budget_);
  for (const Expression* item : list.operands) items.push(evaluate(*item, scope));
  return Value(std::move(items), list.kind == Expression::Kind::kList ? Type::kList : Type::kTuple);
}

Value Interpreter::evaluate_dict(const Expression& dict, Scope& scope) {
  Dict entries(budget_);
  for (size_t i = 0; i < dict.operands.size(); i += 2) {
    Value key = evaluate(*dict.operands[i], scope);
    entries.set(std::move(key), evaluate(*dict.operands[i + 1], scope));
  }
  return Value(std::move(entries));
}

Value Interpreter::evaluate_access(const Expression& access, Scope& scope) {
  const Value object = evaluate(*access.operands[0], scope);
  if (access.kind == Expression::Kind::kAttribute) return get_attribute(object, access.value.bytes());
  const Value key = evaluate(*access.operands[1], scope);
  if (access.kind == Expression::Kind::kItem) return get_item(object, key, budget_);
  const Value stop = evaluate(*access.operands[2], scope);
  return get_slice(object, key, stop, evaluate(*access.operands[3], scope), budget_);
}

void Interpreter::add_arguments(const Expression& call, Scope& scope, Arguments& arguments) {
  const int outer_line = enter(call.line);
  for (const Expression* argument : std::span(call.operands).subspan(1)) {
    Value value = evaluate(*argument, scope);
    if (argument->kind == Expression::Kind::kKeyword) {
      arguments.add(argument->value, std::move(value));
    } else if (argument->kind == Expression::Kind::kSpread) {
      for (const Value& item : Items(value, budget_)) arguments.add(item);
    } else if (argument->kind == Expression::Kind::kSpreadDict) {
      for (const auto& [name, item] : value.dict()) arguments.add(name, item);
    } else {
      arguments.add(std::move(value));
    }
  }
  leave(outer_line);
}

Value Interpreter::evaluate_call(const Expression& call, Scope& scope, const Value* caller) {
  const Value callee = evaluate(*call.operands[0], scope);
  const bool is_loop = callee.is(Type::kLoop);
  Arguments arguments(is_loop ? "loop" : callee.function().name, budget_);
  add_arguments(call, scope, arguments);
  if (caller != nullptr) arguments.add(Value("caller", budget_), *caller);
  Value result = is_loop ? callee.loop().recurse(arguments.take("iterable")) : callee.function().call(arguments);
  arguments.finish();
  return result;
}

Value Interpreter::evaluate_builtin(const Expression& call, Scope& scope) {
  if (call.builtin == nullptr)
    fail_unsupported(call.kind == Expression::Kind::kFilter ? "filter" : "test", call.value.bytes());
  const Value subject = evaluate(*call.operands[0], scope);
  Arguments arguments(call.builtin->name, budget_);
  add_arguments(call, scope, arguments);
  Value result = call.builtin->call(subject, arguments);
  arguments.finish();
  return result;
}

Value Interpreter::evaluate_unary(const Expression& unary, Scope& scope) {
  const Value operand = evaluate(*unary.operands[0], scope);
  if (unary.kind == Expression::Kind::kNot) return Value(!operand.is_true());
  if (unary.kind == Expression::Kind::kMinus) return negate(operand, budget_);
  return operand.is(Type::kFloat) ? operand : Value(operand.integer());
}

Value Interpreter::evaluate_chain(const Expression& chain, Scope& scope) {
  const bool logical = chain.operators[0] <= Operator::kAnd;
  const bool comparison = !logical && chain.operators[0] <= Operator::kNotIn;
  Value left = evaluate(*chain.operands[0], scope);
  for (size_t i = 0; i < chain.operators.size(); ++i) {
    const Operator operation = chain.operators[i];
    if (logical && left.is_true() == (operation == Operator::kOr)) break;
    Value right = evaluate(*chain.operands[i + 1], scope);
    if (comparison && !holds(operation, left, right, budget_)) return Value(false);
    left = logical || comparison ? std::move(right) : compute(operation, left, right, budget_);
  }
  return comparison ? Value(true) : left;
}

Value Interpreter::evaluate_conditional(const Expression& conditional, Scope& scope) {
  const size_t chosen = evaluate(*conditional.operands[0], scope).is_true() ? 1 : 2;
  if (chosen == conditional.operands.size()) return Value::undefined("an 'if' without 'else' was false");
  return evaluate(*conditional.operands[chosen], scope);
}

}  // namespace tovrin::jinja
