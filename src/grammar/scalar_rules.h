// Expressions for the numbers and strings that match a schema. They throw Error if there is none.
#pragma once

#include <string>

#include "grammar/rules.h"
#include "grammar/schema.h"

namespace tovrin::grammar {

std::string number_rule(Rules& rules, const Schema& schema, bool is_whole);
std::string string_rule(Rules& rules, const Schema& schema);

// Without quotes or escapes, and without any of the tags.
std::string bare_string_rule(Rules& rules, const Schema& schema, std::span<const std::string_view> tags);

}  // namespace tovrin::grammar
