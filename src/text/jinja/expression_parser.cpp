#include "text/jinja/expression_parser.h"

#include "text/jinja/numbers.h"

namespace tovrin::jinja {
namespace {

// From the loosest. Every operator groups to the left, even "**", and `not` stands between `and` and the comparisons.
enum Precedence { kOr, kAnd, kComparison, kSum, kConcatenation, kProduct, kPower, kOperand };

struct Spelling {
  std::string_view word;
  Operator meaning;
  Precedence precedence;
};

constexpr Spelling kOperators[] = {
    {"or", Operator::kOr, kOr},
    {"and", Operator::kAnd, kAnd},
    {"==", Operator::kEqual, kComparison},
    {"!=", Operator::kNotEqual, kComparison},
    {"<", Operator::kLess, kComparison},
    {"<=", Operator::kLessOrEqual, kComparison},
    {">", Operator::kGreater, kComparison},
    {">=", Operator::kGreaterOrEqual, kComparison},
    {"in", Operator::kIn, kComparison},
    {"+", Operator::kAdd, kSum},
    {"-", Operator::kSubtract, kSum},
    {"~", Operator::kConcatenate, kConcatenation},
    {"*", Operator::kMultiply, kProduct},
    {"/", Operator::kDivide, kProduct},
    {"//", Operator::kFloorDivide, kProduct},
    {"%", Operator::kModulo, kProduct},
    {"**", Operator::kPower, kPower},
};

std::optional<Value> named_constant(std::string_view name) {
  if (name == "true" || name == "True") return Value(true);
  if (name == "false" || name == "False") return Value(false);
  if (name == "none" || name == "None") return Value();
  return std::nullopt;
}

}  // namespace

bool ExpressionParser::at(std::string_view word, size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.kind == Lexeme::Kind::kName || lexeme.kind == Lexeme::Kind::kSymbol) && lexeme.text == word;
}

bool ExpressionParser::accept(std::string_view word) {
  if (!at(word)) return false;
  take();
  return true;
}

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) fail_expecting(fmt::format("'{}'", word));
}

void ExpressionParser::expect(Lexeme::Kind kind, std::string_view description) {
  if (peek().kind != kind) fail_expecting(description);
  take();
}

void ExpressionParser::fail_expecting(std::string_view description) const {
  if (peek().kind == Lexeme::Kind::kEnd) fail("expected {}, found the end of the template", description);
  fail("expected {}, found '{}'", description, excerpt(peek().text));
}

void ExpressionParser::descend() {
  if (++depth_ > kMaxSyntaxDepth) fail("the template is nested deeper than the limit of {} levels", kMaxSyntaxDepth);
}

[[gnu::noinline]] Expression* ExpressionParser::make(Expression::Kind kind,
                                                     std::initializer_list<const Expression*> operands) {
  return &tree_.expressions.emplace_back(Expression{kind, peek().line, Value(), operands, {}});
}

const Expression* ExpressionParser::constant(Value value) {
  Expression* node = make(Expression::Kind::kConstant);
  node->value = std::move(value);
  return node;
}

[[gnu::noinline]] Expression* ExpressionParser::named(Expression::Kind kind,
                                                      std::initializer_list<const Expression*> operands) {
  if (peek().kind != Lexeme::Kind::kName) fail_expecting("a name");
  Expression* node = make(kind, operands);
  node->value = Value(take().text, tree_.budget);
  return node;
}

const Expression* ExpressionParser::name() {
  if (named_constant(peek().text)) fail_expecting("a name");
  return named(Expression::Kind::kName, {});
}

bool ExpressionParser::at_list_end() const {
  return peek().kind == Lexeme::Kind::kTagEnd || peek().kind == Lexeme::Kind::kOutputEnd || at(")");
}

const Expression* ExpressionParser::target(bool with_attributes) {
  descend();
  Expression* tuple = nullptr;
  const Expression* item = nullptr;
  do {
    if (accept("(")) {
      item = target(false);
      expect(")");
    } else {
      item = name();
      if (with_attributes && accept(".")) item = named(Expression::Kind::kAttribute, {item});
    }
    if (tuple == nullptr && at(",")) tuple = make(Expression::Kind::kTuple);
    if (tuple != nullptr) tuple->operands.push_back(item);
  } while (accept(",") && !at_list_end() && !at("in"));
  ascend();
  return tuple != nullptr ? tuple : item;
}

const Expression* ExpressionParser::expression_list(bool with_conditional) {
  const Expression* first = with_conditional ? expression() : chain(kOr);
  if (!at(",")) return first;
  Expression* tuple = make(Expression::Kind::kTuple, {first});
  while (accept(",") && !at_list_end()) tuple->operands.push_back(with_conditional ? expression() : chain(kOr));
  return tuple;
}

const Expression* ExpressionParser::expression() {
  descend();
  const Expression* result = chain(kOr);
  while (accept("if")) {
    Expression* conditional = make(Expression::Kind::kConditional, {chain(kOr), result});
    if (accept("else")) conditional->operands.push_back(expression());
    result = conditional;
  }
  ascend();
  return result;
}

std::optional<Operator> ExpressionParser::accept_operator(int precedence) {
  if (precedence == kComparison && at("not") && at("in", 1)) {
    position_ += 2;
    return Operator::kNotIn;
  }
  for (const Spelling& spelling : kOperators) {
    if (spelling.precedence == precedence && accept(spelling.word)) return spelling.meaning;
  }
  return std::nullopt;
}

const Expression* ExpressionParser::chain(int precedence) {
  if (precedence == kOperand) return filtered_operand();
  if (precedence == kComparison && accept("not")) {
    descend();
    const Expression* negation = make(Expression::Kind::kNot, {chain(kComparison)});
    ascend();
    return negation;
  }
  const Expression* first = chain(precedence + 1);
  Expression* node = nullptr;
  while (const std::optional<Operator> meaning = accept_operator(precedence)) {
    if (node == nullptr) node = make(Expression::Kind::kChain, {first});
    node->operators.push_back(*meaning);
    node->operands.push_back(chain(precedence + 1));
  }
  return node != nullptr ? node : first;
}

const Expression* ExpressionParser::filtered_operand() {
  const Expression* result = signed_operand();
  while (true) {
    if (accept("|")) {
      result = filter(result);
    } else if (accept("is")) {
      result = test(result);
    } else if (at("(")) {
      result = call(result);
    } else {
      return result;
    }
  }
}

const Expression* ExpressionParser::signed_operand() {
  if (!at("-") && !at("+")) return postfix(primary());
  const Expression::Kind sign = take().text == "-" ? Expression::Kind::kMinus : Expression::Kind::kPlus;
  descend();
  const Expression* result = make(sign, {signed_operand()});
  ascend();
  return result;
}

const Expression* ExpressionParser::primary() {
  if (accept("[")) return collection(Expression::Kind::kList, "]");
  if (accept("{")) return collection(Expression::Kind::kDict, "}");
  if (!accept("(")) return literal();
  const Expression* inner = at(")") ? make(Expression::Kind::kTuple) : expression_list();
  expect(")");
  return inner;
}

[[gnu::noinline]] const Expression* ExpressionParser::literal() {
  if (peek().kind == Lexeme::Kind::kName) {
    const std::optional<Value> value = named_constant(peek().text);
    if (!value) return name();
    take();
    return constant(*value);
  }
  if (peek().kind == Lexeme::Kind::kString) {
    std::string text;
    while (peek().kind == Lexeme::Kind::kString) text += take().text;
    return constant(Value(text, tree_.budget));
  }
  if (peek().kind == Lexeme::Kind::kFloat) return constant(Value(parse_float(take().text).value_or(0)));
  const auto integer = peek().kind == Lexeme::Kind::kInteger ? parse_integer(peek().text, 0) : std::nullopt;
  if (!integer) fail_expecting("an expression");
  take();
  return constant(Value(*integer));
}

const Expression* ExpressionParser::collection(Expression::Kind kind, std::string_view closer) {
  Expression* node = make(kind);
  while (!at(closer)) {
    node->operands.push_back(expression());
    if (kind == Expression::Kind::kDict) {
      expect(":");
      node->operands.push_back(expression());
    }
    if (!accept(",")) break;
  }
  expect(closer);
  return node;
}

const Expression* ExpressionParser::postfix(const Expression* subject) {
  while (true) {
    if (accept(".")) {
      const bool by_index = peek().kind == Lexeme::Kind::kInteger;
      subject = by_index ? make(Expression::Kind::kItem, {subject, literal()})
                         : named(Expression::Kind::kAttribute, {subject});
    } else if (accept("[")) {
      subject = subscript(subject);
      expect("]");
    } else if (at("(")) {
      subject = call(subject);
    } else {
      return subject;
    }
  }
}

const Expression* ExpressionParser::subscript(const Expression* subject) {
  const auto bound = [&] { return at(":") || at("]") ? make(Expression::Kind::kConstant) : expression(); };
  const Expression* start = at(":") ? bound() : expression_list();
  if (!accept(":")) return make(Expression::Kind::kItem, {subject, start});
  const Expression* stop = bound();
  return make(Expression::Kind::kSlice,
              {subject, start, stop, accept(":") ? bound() : make(Expression::Kind::kConstant)});
}

const Expression* ExpressionParser::filter(const Expression* subject) {
  Expression* node = named(Expression::Kind::kFilter, {subject});
  node->builtin = find_filter(node->value.bytes());
  if (at("(")) add_arguments(*node);
  return node;
}

const Expression* ExpressionParser::test(const Expression* subject) {
  const bool negated = accept("not");
  Expression* node = named(Expression::Kind::kTest, {subject});
  node->builtin = find_test(node->value.bytes());
  const Lexeme::Kind next = peek().kind;
  const bool starts_value = (next >= Lexeme::Kind::kName && next <= Lexeme::Kind::kFloat) || at("[") || at("{");
  if (at("(")) {
    add_arguments(*node);
  } else if (starts_value && !at("else") && !at("or") && !at("and")) {
    node->operands.push_back(postfix(primary()));
  }
  return negated ? make(Expression::Kind::kNot, {node}) : node;
}

const Expression* ExpressionParser::call(const Expression* function) {
  Expression* node = make(Expression::Kind::kCall, {function});
  add_arguments(*node);
  return node;
}

void ExpressionParser::add_arguments(Expression& call) {
  expect("(");
  bool positional_allowed = true;
  while (!at(")")) {
    Expression* wrapper = nullptr;
    if (at("*") || at("**")) {
      wrapper = make(take().text == "*" ? Expression::Kind::kSpread : Expression::Kind::kSpreadDict);
    } else if (at("=", 1)) {
      wrapper = named(Expression::Kind::kKeyword, {});
      take();
    } else if (!positional_allowed) {
      fail_expecting("a keyword argument");
    }
    if (wrapper != nullptr) wrapper->operands.push_back(expression());
    call.operands.push_back(wrapper != nullptr ? wrapper : expression());
    positional_allowed = wrapper == nullptr;
    if (!accept(",")) break;
  }
  expect(")");
}

}  // namespace tovrin::jinja
