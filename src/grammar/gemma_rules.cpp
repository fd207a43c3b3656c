#include "grammar/gemma_rules.h"

#include <fmt/format.h>

#include "grammar/scalar_rules.h"
#include "text/chat/tool_call.h"

namespace tovrin::grammar {

std::string gemma_key(const Schema& schema, const std::string& name) {
  if (name.empty() || name.find_first_of(":{}[]<\"") != std::string::npos ||
      name != without_leading_spaces(without_trailing_spaces(name))) {
    schema.refuse(
        "this model's calls cannot have a name that is empty, or has a colon, a bracket, a quote or outer spaces");
  }
  return literal(name);
}

std::string gemma_literal(const Schema& schema, const Json& value) {
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (text.find(kGemmaQuote) != std::string::npos)
      schema.refuse("this model's calls cannot have its quote mark in a text");
    return literal(fmt::format("{0}{1}{0}", kGemmaQuote, text));
  }
  if (!value.is_structured()) return literal(value.dump());
  std::string parts;
  for (const auto& [key, item] : value.items()) {
    parts += fmt::format("{} {} {} ", parts.empty() ? "" : R"(",")",
                         value.is_object() ? gemma_key(schema, key) + R"( ":")" : "", gemma_literal(schema, item));
  }
  return value.is_object() ? fmt::format(R"(("{{" {} "}}"))", parts) : fmt::format(R"(("[" {} "]"))", parts);
}

std::string gemma_string(Rules& rules, const Schema& schema) {
  return fmt::format("{0} {1} {0}", literal(kGemmaQuote), bare_string_rule(rules, schema, {&kGemmaQuote, 1}));
}

std::string any_gemma_value(Rules& rules) {
  std::string& kept = rules.shared_name("any value of Gemma's");
  if (!kept.empty()) return kept;
  std::string name = kept = rules.reserve();
  rules.define(name,
               fmt::format(R"({0} | "[" ({1} ("," {1})*)? "]" | {2} {3} {2} | json_number | "true" | "false" | "null")",
                           any_gemma_object(rules), name, literal(kGemmaQuote), rules.add(text_without(kGemmaQuote))));
  return name;
}

std::string any_gemma_object(Rules& rules) {
  return rules.add(fmt::format(R"("{{" ({0} ":" {1} ("," {0} ":" {1})*)? "}}")", kAnyGemmaKey, any_gemma_value(rules)));
}

}  // namespace tovrin::grammar
