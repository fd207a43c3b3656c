#pragma once

#include <memory>
#include <string_view>

#include "text/jinja/syntax.h"

namespace tovrin::jinja {

// Errors start with the line.
std::unique_ptr<const SyntaxTree> parse(std::string_view source);

}  // namespace tovrin::jinja
