// From a JSON Schema to a grammar whose every text matches it.
//
// XGrammar has a converter of its own, which this replaces: that one passes over keywords, takes two objects for the
// same if they differ only in a property named "title" or "description", and lets a tab into a string with a length.
#pragma once

#include <string>

#include "base/json.h"
#include "grammar/rules.h"

namespace tovrin::grammar {

// Each returns an expression. They throw Error, with the keyword and its place, for what they cannot enforce.
std::string value_rule(Rules& rules, const Json& schema);

// For a call's arguments, which are always an object: as JSON, as Gemma 4 spells it, or as Qwen3-Coder's
// <parameter=NAME> tags.
std::string json_arguments_rule(Rules& rules, const Json& schema);
std::string gemma_arguments_rule(Rules& rules, const Json& schema);
std::string xml_arguments_rule(Rules& rules, const Json& schema);

}  // namespace tovrin::grammar
