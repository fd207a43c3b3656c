// A parsed template. Nodes point at each other and the tree owns them all, so freeing a deep one does not recurse.
#pragma once

#include <deque>
#include <vector>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/value.h"

namespace tovrin::jinja {

struct Expression {
  enum class Kind : uint8_t {
    kConstant,     // `value`
    kName,         // named by `value`, as attributes, filters, tests and keywords are
    kList,         // operands: the items
    kTuple,        // the items
    kDict,         // keys and values in turn
    kAttribute,    // the object
    kItem,         // the object and the key
    kSlice,        // the object, start, stop and step
    kCall,         // the function, then the arguments
    kFilter,       // the subject, then the arguments
    kTest,         // the subject, then the arguments
    kKeyword,      // name=operand, as an argument
    kSpread,       // *operand
    kSpreadDict,   // **operand
    kNot,          // one operand
    kMinus,        // one operand
    kPlus,         // one operand
    kChain,        // operands with `operators` of one precedence between them
    kConditional,  // the condition, the result, and perhaps the alternative
    kCaptured,     // the text of a `set` or `filter` block, as the subject of its filters
  };

  Kind kind;
  int line;
  Value value;
  std::vector<const Expression*> operands;
  std::vector<Operator> operators;
  const NamedBuiltin* builtin = nullptr;  // null if unknown, which like in Jinja's `if` matters only once it runs
};

struct Statement;
using Body = std::vector<const Statement*>;

struct Branch {
  const Expression* condition;  // null for `else`
  Body body;
};

// A macro's parameter with its default, which may be null, or an assignment of `with`.
struct Binding {
  const Expression* target;
  const Expression* value;
};

struct Statement {
  enum class Kind : uint8_t {
    kOutput,    // value
    kIf,        // branches
    kFor,       // for target in value if condition: body, else: otherwise
    kSet,       // target = value
    kSetBlock,  // target = value, of the captured body
    kFilter,    // prints value, of the captured body
    kWith,      // bindings, body
    kMacro,     // target(bindings): body
    kCall,      // prints value, a call, with caller(bindings): body
    kBreak,
    kContinue,
  };

  Kind kind;
  int line;
  const Expression* target = nullptr;
  const Expression* value = nullptr;
  const Expression* condition = nullptr;
  Body body;
  Body otherwise;
  std::vector<Branch> branches;
  std::vector<Binding> bindings;
  bool recursive = false;
  // A macro accepts these only if its body names them.
  bool uses_varargs = false;
  bool uses_kwargs = false;
  bool uses_caller = false;
};

struct SyntaxTree {
  Budget budget;  // of the constants
  std::deque<Expression> expressions;
  std::deque<Statement> statements;
  Body body;
};

}  // namespace tovrin::jinja
