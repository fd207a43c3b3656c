#pragma once

#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "text/jinja/syntax.h"

namespace tovrin::jinja {

// The variables of the template, of one turn of a loop, or of one call of a macro.
class Scope : public std::enable_shared_from_this<Scope> {
 public:
  Scope(std::shared_ptr<Scope> parent, Budget& budget) : parent_(std::move(parent)), memory_(budget, sizeof(Scope)) {}

  std::shared_ptr<Scope> child() { return std::make_shared<Scope>(shared_from_this(), memory_.budget()); }
  // `name` must outlive the scope.
  void set(std::string_view name, Value value);
  const Value* find(std::string_view name) const;

 private:
  std::shared_ptr<Scope> parent_;
  Reservation memory_;
  std::vector<std::pair<std::string_view, Value>> variables_;
};

// One rendering. Statements are in statements.cpp and expressions in expressions.cpp. Each kind of node has a function
// that is never inlined, so that a level of recursion holds only that kind's locals on the stack.
class Interpreter {
 public:
  Interpreter(const Dict& variables, Budget& budget);

  Text render(const Body& body);
  // After an error, the line that caused it.
  int line() const { return line_; }

 private:
  enum class Flow { kNext, kBreak, kContinue };

  // Returns the line to hand back to leave().
  int enter(int line) {
    const int outer = std::exchange(line_, line);
    budget_.spend();
    if (++depth_ > kMaxEvaluationDepth) fail_too_deep();
    return outer;
  }
  void leave(int outer_line) {
    line_ = outer_line;
    --depth_;
  }
  [[noreturn]] static void fail_too_deep();

  Flow run(const Body& body, Scope& scope, Text& out);
  Flow run(const Statement& statement, Scope& scope, Text& out);
  [[gnu::noinline]] void run_output(const Statement& output, Scope& scope, Text& out);
  [[gnu::noinline]] const Body* choose_branch(const Statement& choice, Scope& scope);
  [[gnu::noinline]] Flow run_for(const Statement& loop, Scope& scope, Text& out);
  [[gnu::noinline]] Flow iterate(const Statement& loop, const Value& items, int level, Scope& scope, Text& out);
  [[gnu::noinline]] Value start_loop(const Statement& loop, const Value& items, int level, Scope& scope);
  [[gnu::noinline]] void run_set(const Statement& set, Scope& scope);
  [[gnu::noinline]] Flow run_capture(const Statement& block, Scope& scope, Text& out);
  [[gnu::noinline]] Flow run_with(const Statement& with, Scope& scope, Text& out);
  [[gnu::noinline]] void run_macro_or_call(const Statement& macro, Scope& scope, Text& out);
  [[gnu::noinline]] void assign(const Expression& target, const Value& value, Scope& scope);
  [[gnu::noinline]] Value make_macro(std::string_view name, const Statement& macro, Scope& scope);
  [[gnu::noinline]] void bind_parameters(const Statement& macro, Arguments& arguments, Scope& scope);

  Value evaluate(const Expression& expression, Scope& scope);
  Value dispatch(const Expression& expression, Scope& scope);
  [[gnu::noinline]] Value look_up(std::string_view name, const Scope& scope) const;
  [[gnu::noinline]] Value evaluate_list(const Expression& list, Scope& scope);
  [[gnu::noinline]] Value evaluate_dict(const Expression& dict, Scope& scope);
  [[gnu::noinline]] Value evaluate_access(const Expression& access, Scope& scope);
  [[gnu::noinline]] Value evaluate_call(const Expression& call, Scope& scope, const Value* caller);
  [[gnu::noinline]] Value evaluate_builtin(const Expression& call, Scope& scope);
  [[gnu::noinline]] Value evaluate_unary(const Expression& unary, Scope& scope);
  [[gnu::noinline]] Value evaluate_chain(const Expression& chain, Scope& scope);
  [[gnu::noinline]] Value evaluate_conditional(const Expression& conditional, Scope& scope);
  [[gnu::noinline]] void add_arguments(const Expression& call, Scope& scope, Arguments& arguments);

  const Dict& variables_;
  Budget& budget_;
  // Values point at namespaces and at macros' scopes without owning them, so these live until the end.
  std::deque<Dict> namespaces_;
  std::vector<std::shared_ptr<Scope>> macro_scopes_;
  Reservation memory_;
  Dict globals_;
  Value captured_;
  int line_ = 1;
  int depth_ = 0;
};

}  // namespace tovrin::jinja
