#include "text/jinja/template.h"

#include "text/jinja/interpreter.h"
#include "text/jinja/lexer.h"
#include "text/jinja/parser.h"

namespace tovrin::jinja {

Template::Template(std::string_view source) : tree_(parse(source)) {}

Text Template::render(const Dict& variables, Budget& budget) const {
  Interpreter interpreter(variables, budget);
  try {
    return interpreter.render(tree_->body);
  } catch (const Error& error) {
    fail_at_line(interpreter.line(), error.what());
  }
}

}  // namespace tovrin::jinja
