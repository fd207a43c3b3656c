// Gemma 4's spelling of values in a call, which read_gemma_call() describes. There is no white space.
#pragma once

#include <string>

#include "grammar/rules.h"
#include "grammar/schema.h"

namespace tovrin::grammar {

// These return expressions, and refuse for `schema` what has no spelling.
std::string gemma_key(const Schema& schema, const std::string& name);
std::string gemma_literal(const Schema& schema, const Json& value);
std::string gemma_string(Rules& rules, const Schema& schema);

std::string any_gemma_value(Rules& rules);
std::string any_gemma_object(Rules& rules);
inline constexpr const char* kAnyGemmaKey = R"([a-zA-Z0-9_.\-]+)";

}  // namespace tovrin::grammar
