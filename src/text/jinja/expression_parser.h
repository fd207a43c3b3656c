#pragma once

#include <string_view>
#include <vector>

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

namespace tovrin::jinja {

// A position in the lexemes, and the grammar of what stands inside a tag.
class ExpressionParser {
 public:
  ExpressionParser(std::vector<Lexeme> lexemes, SyntaxTree& tree) : lexemes_(std::move(lexemes)), tree_(tree) {}

  const Lexeme& peek(size_t ahead = 0) const { return lexemes_[std::min(position_ + ahead, lexemes_.size() - 1)]; }
  const Lexeme& take() { return lexemes_[std::min(position_++, lexemes_.size() - 1)]; }
  // `word` is a name or a symbol.
  bool at(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  void expect(Lexeme::Kind kind, std::string_view description);
  [[noreturn]] void fail_expecting(std::string_view description) const;

  // Every recursion of the parser lies between these two.
  void descend();
  void ascend() { --depth_; }

  const Expression* expression();
  // Expressions with commas between them make a tuple. `for` and `if` read theirs without `a if b else c`.
  const Expression* expression_list(bool with_conditional = true);
  // What can be assigned to: names, tuples of them, and for `set` a namespace's attribute.
  const Expression* target(bool with_attributes);
  const Expression* name();
  const Expression* filter(const Expression* subject);
  const Expression* constant(Value value);
  Expression* make(Expression::Kind kind, std::initializer_list<const Expression*> operands = {});

 private:
  const Expression* chain(int precedence);
  std::optional<Operator> accept_operator(int precedence);
  const Expression* signed_operand();
  const Expression* filtered_operand();
  const Expression* primary();
  const Expression* literal();
  const Expression* collection(Expression::Kind kind, std::string_view closer);
  const Expression* postfix(const Expression* subject);
  const Expression* subscript(const Expression* subject);
  const Expression* test(const Expression* subject);
  const Expression* call(const Expression* function);
  void add_arguments(Expression& call);
  Expression* named(Expression::Kind kind, std::initializer_list<const Expression*> operands);
  bool at_list_end() const;

  std::vector<Lexeme> lexemes_;
  SyntaxTree& tree_;
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace tovrin::jinja
