#include "text/jinja/interpreter.h"
#include "text/jinja/loop.h"
#include "text/jinja/printing.h"

namespace tovrin::jinja {

void Scope::set(std::string_view name, Value value) {
  memory_.budget().spend(variables_.size() / 8);
  for (auto& [known, slot] : variables_) {
    if (known != name) continue;
    slot = std::move(value);
    return;
  }
  memory_.grow(2 * sizeof(variables_[0]));
  variables_.emplace_back(name, std::move(value));
}

const Value* Scope::find(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_.get()) {
    memory_.budget().spend(scope->variables_.size() / 8);
    for (const auto& [known, value] : scope->variables_) {
      if (known == name) return &value;
    }
  }
  return nullptr;
}

Interpreter::Interpreter(const Dict& variables, Budget& budget)
    : variables_(variables), budget_(budget), memory_(budget, 0), globals_(budget) {
  add_global_functions(globals_, namespaces_);
}

void Interpreter::fail_too_deep() {
  fail("macros, tags and expressions are nested deeper than the limit of {} levels", kMaxEvaluationDepth);
}

Text Interpreter::render(const Body& body) {
  Text out(budget_);
  run(body, *std::make_shared<Scope>(nullptr, budget_), out);
  return out;
}

Interpreter::Flow Interpreter::run(const Body& body, Scope& scope, Text& out) {
  for (const Statement* statement : body) {
    const int outer_line = enter(statement->line);
    const Flow flow = run(*statement, scope, out);
    leave(outer_line);
    if (flow != Flow::kNext) return flow;
  }
  return Flow::kNext;
}

Interpreter::Flow Interpreter::run(const Statement& statement, Scope& scope, Text& out) {
  switch (statement.kind) {
    case Statement::Kind::kOutput:
      run_output(statement, scope, out);
      break;
    case Statement::Kind::kIf:
      if (const Body* body = choose_branch(statement, scope)) return run(*body, scope, out);
      break;
    case Statement::Kind::kFor:
      return run_for(statement, scope, out);
    case Statement::Kind::kSet:
      run_set(statement, scope);
      break;
    case Statement::Kind::kSetBlock:
    case Statement::Kind::kFilter:
      return run_capture(statement, scope, out);
    case Statement::Kind::kWith:
      return run_with(statement, scope, out);
    case Statement::Kind::kMacro:
    case Statement::Kind::kCall:
      run_macro_or_call(statement, scope, out);
      break;
    case Statement::Kind::kBreak:
      return Flow::kBreak;
    case Statement::Kind::kContinue:
      return Flow::kContinue;
  }
  return Flow::kNext;
}

void Interpreter::run_output(const Statement& output, Scope& scope, Text& out) {
  out.append(to_string(evaluate(*output.value, scope), budget_).text());
}

const Body* Interpreter::choose_branch(const Statement& choice, Scope& scope) {
  for (const Branch& branch : choice.branches) {
    if (branch.condition == nullptr || evaluate(*branch.condition, scope).is_true()) return &branch.body;
  }
  return nullptr;
}

Interpreter::Flow Interpreter::run_for(const Statement& loop, Scope& scope, Text& out) {
  return iterate(loop, evaluate(*loop.value, scope), 0, scope, out);
}

Value Interpreter::start_loop(const Statement& loop, const Value& items, int level, Scope& scope) {
  Loop::Filter filter;
  if (loop.condition != nullptr) {
    filter = [this, &loop, &scope](const Value& item) {
      // `loop.last` can call this from deep inside a filter or a format, whose frames count as some levels.
      constexpr int kLevels = 16;
      depth_ += kLevels;
      const std::shared_ptr<Scope> inner = scope.child();
      assign(*loop.target, item, *inner);
      const bool accepted = evaluate(*loop.condition, *inner).is_true();
      depth_ -= kLevels;
      return accepted;
    };
  }
  Loop::Recursion recursion;
  if (loop.recursive) {
    recursion = [this, &loop, &scope, level](const Value& children) {
      Text text(budget_);
      iterate(loop, children, level + 1, scope, text);
      return Value(std::move(text));
    };
  }
  return Value(std::make_shared<Loop>(Items(items, budget_), level, std::move(filter), std::move(recursion), budget_));
}

Interpreter::Flow Interpreter::iterate(const Statement& loop, const Value& items, int level, Scope& scope, Text& out) {
  const int outer_line = enter(loop.line);
  const Value state = start_loop(loop, items, level, scope);
  const std::unique_ptr<Loop, void (*)(Loop*)> position(&state.loop(), [](Loop* ended) { ended->finish(); });
  bool completed_a_turn = false;  // Jinja runs `else` unless some turn reached the end of the body.
  while (const Value* item = position->advance()) {
    budget_.spend(2);
    const std::shared_ptr<Scope> turn = scope.child();
    turn->set("loop", state);
    assign(*loop.target, *item, *turn);
    const Flow flow = run(loop.body, *turn, out);
    if (flow == Flow::kBreak) break;
    completed_a_turn = completed_a_turn || flow == Flow::kNext;
  }
  const Flow flow = completed_a_turn ? Flow::kNext : run(loop.otherwise, *scope.child(), out);
  leave(outer_line);
  return flow;
}

void Interpreter::run_set(const Statement& set, Scope& scope) {
  assign(*set.target, evaluate(*set.value, scope), scope);
}

Interpreter::Flow Interpreter::run_capture(const Statement& block, Scope& scope, Text& out) {
  const std::shared_ptr<Scope> inner = scope.child();
  Text text(budget_);
  const Flow flow = run(block.body, *inner, text);
  if (flow != Flow::kNext) return flow;
  captured_ = Value(std::move(text));  // The first thing that the filters evaluate.
  const Value result = evaluate(*block.value, *inner);
  block.target != nullptr ? assign(*block.target, result, scope) : out.append(result.text());
  return flow;
}

Interpreter::Flow Interpreter::run_with(const Statement& with, Scope& scope, Text& out) {
  const std::shared_ptr<Scope> inner = scope.child();
  for (const Binding& binding : with.bindings) assign(*binding.target, evaluate(*binding.value, scope), *inner);
  return run(with.body, *inner, out);
}

void Interpreter::assign(const Expression& target, const Value& value, Scope& scope) {
  budget_.spend();
  if (target.kind == Expression::Kind::kName) {
    scope.set(target.value.bytes(), value);
  } else if (target.kind == Expression::Kind::kAttribute) {
    evaluate(*target.operands[0], scope).attributes().set(target.value, value);
  } else {
    const Items items(value, budget_);
    const size_t expected = target.operands.size();
    if (items.size() != expected) fail("expected {} values to unpack, found {}", expected, items.size());
    for (size_t i = 0; i < expected; ++i) assign(*target.operands[i], items[i], scope);
  }
}

void Interpreter::run_macro_or_call(const Statement& macro, Scope& scope, Text& out) {
  const bool is_call = macro.kind == Statement::Kind::kCall;
  const std::string_view name = is_call ? "caller" : macro.target->value.bytes();
  const Value function = make_macro(name, macro, scope);
  is_call ? out.append(evaluate_call(*macro.value, scope, &function).text()) : scope.set(name, function);
}

Value Interpreter::make_macro(std::string_view name, const Statement& macro, Scope& scope) {
  memory_.grow(2 * sizeof(macro_scopes_[0]));
  macro_scopes_.push_back(scope.shared_from_this());
  const auto call = [this, &macro, &scope](Arguments& arguments) {
    const int outer_line = enter(line_);
    const std::shared_ptr<Scope> inner = scope.child();
    bind_parameters(macro, arguments, *inner);
    Text text(budget_);
    run(macro.body, *inner, text);
    leave(outer_line);
    return Value(std::move(text));
  };
  return Value(Function{name, call});
}

void Interpreter::bind_parameters(const Statement& macro, Arguments& arguments, Scope& scope) {
  const auto set_or_undefined = [&](std::string_view name, const std::optional<Value>& value) {
    budget_.spend();
    scope.set(name, value ? *value : Value::undefined(fmt::format("the macro was called without '{}'", name)));
  };
  std::vector<const Binding*> defaulted;
  for (const Binding& parameter : macro.bindings) {
    const std::optional<Value> value = arguments.take_optional(parameter.target->value.bytes());
    set_or_undefined(parameter.target->value.bytes(), value);
    if (!value && parameter.value != nullptr) defaulted.push_back(&parameter);
  }
  if (macro.uses_caller) set_or_undefined("caller", arguments.take_keyword("caller"));
  if (macro.uses_varargs) scope.set("varargs", Value(arguments.take_positional(), Type::kTuple));
  if (macro.uses_kwargs) scope.set("kwargs", Value(arguments.take_keywords()));
  arguments.finish();
  depth_ += 2;  // for this large frame
  for (const Binding* parameter : defaulted) assign(*parameter->target, evaluate(*parameter->value, scope), scope);
  depth_ -= 2;
}

}  // namespace tovrin::jinja
