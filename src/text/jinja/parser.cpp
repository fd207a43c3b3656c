#include "text/jinja/parser.h"

#include "text/jinja/expression_parser.h"

namespace tovrin::jinja {
namespace {

class StatementParser {
 public:
  StatementParser(ExpressionParser& input, SyntaxTree& tree) : input_(input), tree_(tree) {}

  // Reads up to the name of one of the `closers`, or to the end of the template if there are none.
  Body statements(std::initializer_list<std::string_view> closers) {
    Body body;
    while (input_.peek().kind != Lexeme::Kind::kEnd) {
      const Lexeme& opener = input_.take();
      if (opener.kind == Lexeme::Kind::kTagBegin) {
        for (const std::string_view closer : closers) {
          if (input_.at(closer)) return body;
        }
        body.push_back(&tag(closers));
        input_.expect(Lexeme::Kind::kTagEnd, "'%}'");
        continue;
      }
      Statement& output = make(Statement::Kind::kOutput);
      body.push_back(&output);
      if (opener.kind == Lexeme::Kind::kText) {
        output.value = input_.constant(Value(opener.text, tree_.budget));
      } else {
        output.value = input_.expression_list();
        input_.expect(Lexeme::Kind::kOutputEnd, "'}}'");
      }
    }
    if (closers.size() != 0) input_.expect(*closers.begin());
    return body;
  }

 private:
  [[gnu::noinline]] Statement& make(Statement::Kind kind) {
    return tree_.statements.emplace_back(Statement{.kind = kind, .line = input_.peek().line});
  }

  // The rest of the opening tag, and the statements after it.
  Body block(std::initializer_list<std::string_view> closers) {
    input_.accept(":");
    input_.expect(Lexeme::Kind::kTagEnd, "'%}'");
    input_.descend();
    Body body = statements(closers);
    input_.ascend();
    return body;
  }

  Body closed_block(std::string_view closer) {
    Body body = block({closer});
    input_.take();
    return body;
  }

  const Statement& tag(std::initializer_list<std::string_view> closers) {
    if (input_.accept("if")) return if_tag();
    if (input_.accept("for")) return for_tag();
    if (input_.accept("set")) return set_tag();
    if (input_.accept("macro")) return macro_tag();
    if (input_.accept("call")) return call_tag();
    if (input_.accept("filter")) return filter_tag();
    if (input_.accept("with")) return with_tag("endwith");
    // transformers marks the assistant's tokens with this, for training. It prints its body, in a scope of its own.
    if (input_.accept("generation")) return with_tag("endgeneration");
    if (input_.at("break") || input_.at("continue")) {
      if (!in_loop_) fail("'{}' is outside a loop", input_.peek().text);
      return make(input_.take().text == "break" ? Statement::Kind::kBreak : Statement::Kind::kContinue);
    }
    if (input_.accept("print")) {
      Statement& output = make(Statement::Kind::kOutput);
      output.value = input_.expression();
      return output;
    }
    const std::string_view name = input_.peek().text;
    if (input_.peek().kind != Lexeme::Kind::kName) input_.fail_expecting("the name of a tag");
    if (!name.starts_with("end") && name != "else" && name != "elif") fail_unsupported("tag", name);
    if (closers.size() != 0) input_.expect(*closers.begin());
    fail("'{}' has no tag to close", name);
  }

  const Statement& if_tag() {
    Statement& node = make(Statement::Kind::kIf);
    do {
      const Expression* condition = input_.expression_list(false);
      node.branches.push_back({condition, block({"endif", "elif", "else"})});
    } while (input_.accept("elif"));
    if (input_.take().text == "else") node.branches.push_back({nullptr, closed_block("endif")});
    return node;
  }

  const Statement& for_tag() {
    Statement& node = make(Statement::Kind::kFor);
    node.target = input_.target(false);
    input_.expect("in");
    node.value = input_.expression_list(false);
    if (input_.accept("if")) node.condition = input_.expression();
    node.recursive = input_.accept("recursive");
    const bool outer = std::exchange(in_loop_, true);
    node.body = block({"endfor", "else"});
    in_loop_ = outer && !node.recursive;
    if (input_.take().text == "else") node.otherwise = closed_block("endfor");
    in_loop_ = outer;
    return node;
  }

  const Expression* more_filters(const Expression* subject) {
    while (input_.accept("|")) subject = input_.filter(subject);
    return subject;
  }

  const Statement& set_tag() {
    Statement& node = make(Statement::Kind::kSet);
    node.target = input_.target(true);
    if (input_.accept("=")) {
      node.value = input_.expression_list();
    } else {
      node.kind = Statement::Kind::kSetBlock;
      node.value = more_filters(input_.make(Expression::Kind::kCaptured));
      node.body = closed_block("endset");
    }
    return node;
  }

  const Statement& filter_tag() {
    Statement& node = make(Statement::Kind::kFilter);
    node.value = more_filters(input_.filter(input_.make(Expression::Kind::kCaptured)));
    node.body = closed_block("endfilter");
    return node;
  }

  const Statement& with_tag(std::string_view closer) {
    Statement& node = make(Statement::Kind::kWith);
    while (input_.peek().kind != Lexeme::Kind::kTagEnd) {
      if (!node.bindings.empty()) input_.expect(",");
      const Expression* target = input_.target(false);
      input_.expect("=");
      node.bindings.push_back({target, input_.expression()});
    }
    node.body = closed_block(closer);
    return node;
  }

  const Statement& macro_tag() {
    Statement& node = make(Statement::Kind::kMacro);
    node.target = input_.name();
    read_parameters(node);
    read_macro_body(node, "endmacro");
    return node;
  }

  const Statement& call_tag() {
    Statement& node = make(Statement::Kind::kCall);
    if (input_.at("(")) read_parameters(node);
    node.value = input_.expression();
    if (node.value->kind != Expression::Kind::kCall) fail("'call' needs a call to a macro");
    read_macro_body(node, "endcall");
    return node;
  }

  void read_parameters(Statement& macro) {
    input_.expect("(");
    while (!input_.accept(")")) {
      if (!macro.bindings.empty()) input_.expect(",");
      const Expression* name = input_.name();
      const bool needs_default = !macro.bindings.empty() && macro.bindings.back().value != nullptr;
      if (needs_default && !input_.at("=")) fail("the parameter '{}' needs a default", name->value.bytes());
      macro.bindings.push_back({name, input_.accept("=") ? input_.expression() : nullptr});
    }
  }

  void read_macro_body(Statement& macro, std::string_view closer) {
    const size_t first = tree_.expressions.size();
    const bool outer = std::exchange(in_loop_, false);
    macro.body = closed_block(closer);
    in_loop_ = outer;
    macro.uses_varargs = reads_undeclared(macro, first, "varargs");
    macro.uses_kwargs = reads_undeclared(macro, first, "kwargs");
    macro.uses_caller = reads_undeclared(macro, first, "caller");
  }

  // Whether an expression from index `first` on is `name`, and no parameter is.
  bool reads_undeclared(const Statement& macro, size_t first, std::string_view name) const {
    for (const Binding& parameter : macro.bindings) {
      if (parameter.target->value.bytes() == name) return false;
    }
    for (size_t i = first; i < tree_.expressions.size(); ++i) {
      const Expression& expression = tree_.expressions[i];
      if (expression.kind == Expression::Kind::kName && expression.value.bytes() == name) return true;
    }
    return false;
  }

  ExpressionParser& input_;
  SyntaxTree& tree_;
  bool in_loop_ = false;
};

}  // namespace

std::unique_ptr<const SyntaxTree> parse(std::string_view source) {
  auto tree = std::make_unique<SyntaxTree>();
  ExpressionParser input(lex(source), *tree);
  try {
    tree->body = StatementParser(input, *tree).statements({});
  } catch (const Error& error) {
    fail_at_line(input.peek().line, error.what());
  }
  return tree;
}

}  // namespace tovrin::jinja
