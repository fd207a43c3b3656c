#include "grammar/rules.h"

#include <fmt/ranges.h>

#include "base/error.h"

namespace tovrin::grammar {
namespace {

// Narrower than JSON where a model could go on for ever or a reader would fail: white space and numbers are bounded,
// and surrogates come in pairs. What follows "(=" is the text that can come next, which spares XGrammar from trying
// most tokens at each step.
constexpr std::string_view kJsonRules = R"ebnf(
json_value ::= json_object | json_array | json_string | json_number | "true" | "false" | "null"
json_object ::= "{" to_key (json_member ("," to_key json_member)* to_key)? "}"
json_member ::= json_string ":" " "? json_value
json_array ::= "[" to_item (json_value ("," to_item json_value)* to_item)? "]"
json_string ::= "\"" json_string_end
json_string_end ::= "\"" | [^"\\\x00-\x1f] json_string_end | "\\" json_escape json_string_end (= [ \n,:}\]])
json_chars ::= "" | [^"\\\x00-\x1f] json_chars | "\\" json_escape json_chars (= "\"")
json_escape ::= ["\\/bfnrt] | "u" json_code_unit hex hex
json_code_unit ::= [0-9a-cefA-CEF] hex | [dD] [0-7] | [dD] [89abAB] hex hex "\\u" [dD] [c-fC-F]
hex ::= [0-9a-fA-F]
json_integer ::= "0" | "-"? [1-9] [0-9]{0,18}
json_number ::= (json_integer | "-0") ("." [0-9]{1,17})? ([eE] [+\-]? [0-9]{1,2})?
to_key ::= "" | " " | "\n" " "{0,32} (= ["}])
to_item ::= "" | " " | "\n" " "{0,32} (= item_start)
item_start ::= ["{\[\]0-9\-] | "true" | "false" | "null"
)ebnf";

}  // namespace

Rules::Rules() : text_(kJsonRules) {}

std::string Rules::add(std::string_view body, std::string_view attributes) {
  const auto [entry, is_new] = names_.try_emplace(fmt::format("{} {}", attributes, body));
  if (is_new) define(entry->second = reserve(), body, attributes);
  return entry->second;
}

void Rules::count_passes(double passes) {
  passes_ += passes;
  if (passes_ > kMaxPasses) fail("too large: it counts too many characters, items or optional properties one by one");
}

void Rules::count_steps(size_t steps) const {
  *steps_ += steps;
  if (*steps_ > kMaxSteps) fail("too large: it takes over {} steps to read", kMaxSteps);
}

std::string Rules::reserve() { return fmt::format("r{}", count_++); }

void Rules::define(std::string_view name, std::string_view body, std::string_view attributes) {
  text_ += fmt::format("{}{} ::= {}\n", name, attributes, body);
  if (text_.size() > kMaxGrammarBytes) fail("too large: its grammar has over {} KiB", kMaxGrammarBytes >> 10);
}

std::string literal(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const bool is_plain = static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\';
    result += is_plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<int>(c));
  }
  return result + '"';
}

std::string any_of(const std::vector<std::string>& expressions) {
  return expressions.size() == 1 ? expressions[0] : fmt::format("({})", fmt::join(expressions, " | "));
}

// XGrammar's counters have 32 bits. No reply is that long.
std::string repeated(std::string_view expression, uint64_t least, uint64_t most) {
  if (most == 0) return "\"\"";
  return fmt::format("({}){{{},{}}}", expression, least, most > INT32_MAX ? "" : std::to_string(most));
}

std::string at_most(uint64_t characters) {
  return characters == kUnbounded ? "" : fmt::format("[max_chars={}]", characters);
}

std::string text_without(std::span<const std::string_view> marks) {
  std::vector<std::string> literals;
  for (const std::string_view mark : marks) literals.push_back(literal(mark));
  return fmt::format("TagDispatch(excludes=({}))", fmt::join(literals, ", "));
}

}  // namespace tovrin::grammar
