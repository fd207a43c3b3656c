#pragma once

#include <memory>
#include <string_view>

#include "text/jinja/value.h"

namespace tovrin::jinja {

struct SyntaxTree;

// A Jinja template, in the environment that transformers gives chat templates. Immutable, cheap to copy, and safe to
// share between threads. Errors start with the line.
class Template {
 public:
  explicit Template(std::string_view source);

  // `variables` were made with the same budget.
  Text render(const Dict& variables, Budget& budget) const;

 private:
  std::shared_ptr<const SyntaxTree> tree_;
};

}  // namespace tovrin::jinja
