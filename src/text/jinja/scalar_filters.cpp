// Filters that work on one string or number.
#include <algorithm>
#include <cmath>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/formatting.h"
#include "text/jinja/numbers.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace tovrin::jinja {
namespace {

Value default_filter(const Value& self, Arguments& arguments) {
  const std::optional<Value> fallback = arguments.take_optional("default_value");
  const bool replaces_false = arguments.take_flag("boolean");
  if (!self.is_undefined() && (self.is_true() || !replaces_false)) return self;
  return fallback ? *fallback : Value("", arguments.budget);
}

Value attr(const Value& self, Arguments& arguments) {
  const Value name = arguments.take("name");
  return find_attribute(self, name.bytes()).value_or(undefined_attribute(self, name.bytes()));
}

// An indentation is given as a string or as a number of spaces.
Value to_indentation(const Value& width, Budget& budget) {
  if (width.is_string()) return width;
  Text spaces(budget);
  spaces.append_spaces(std::clamp<int64_t>(width.integer(), 0, INT32_MAX));
  return Value(std::move(spaces));
}

// transformers replaces Jinja's filter of this name with json.dumps.
Value tojson(const Value& self, Arguments& arguments) {
  JsonStyle style;
  style.ensure_ascii = arguments.take_flag("ensure_ascii");
  if (const Value indent = arguments.take("indent", Value()); !indent.is_none()) {
    style.indent = to_indentation(indent, arguments.budget);
  }
  if (const Value separators = arguments.take("separators", Value()); !separators.is_none()) {
    const Items pair(separators, arguments.budget);
    if (pair.size() != 2) fail("tojson() needs two separators, found {}", pair.size());
    style.item_separator = pair[0];
    style.key_separator = pair[1];
  }
  style.sort_keys = arguments.take_flag("sort_keys");
  return to_json(self, style, arguments.budget);
}

template <CaseRule kRule>
Value case_filter(const Value& self, Arguments& arguments) {
  return change_case(to_string(self, arguments.budget), kRule, arguments.budget);
}

// Unlike str.title, this leaves "it's" with one capital.
LetterCase capital_after_space(char32_t previous, char32_t /*current*/) {
  const bool starts_word = previous == kStartOfText || is_space(previous) ||
                           std::u32string_view(U"-({[<").find(previous) != std::u32string_view::npos;
  return starts_word ? LetterCase::kUpper : LetterCase::kLower;
}

Value trim(const Value& self, Arguments& arguments) {
  return strip(to_string(self, arguments.budget), arguments.take("chars", Value()), Side::kBoth, arguments.budget);
}

Value replace_filter(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  const Value old_text = to_string(arguments.take("old"), budget);
  const Value new_text = to_string(arguments.take("new"), budget);
  const Value count = arguments.take("count", Value());
  return replace(to_string(self, budget), old_text, new_text, count.is_none() ? -1 : count.integer(), budget);
}

Value center(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  return pad(to_string(self, budget), arguments.take_integer("width", 80), Value(" ", budget), Side::kBoth, budget);
}

Value format_filter(const Value& self, Arguments& arguments) {
  const Value values =
      arguments.has_positional() ? Value(arguments.take_positional(), Type::kTuple) : Value(arguments.take_keywords());
  return format_percent(to_string(self, arguments.budget), values, arguments.budget);
}

Value indent(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  const Value indentation = to_indentation(arguments.take("width", Value(4)), budget);
  const bool indent_first = arguments.take_flag("first");
  const bool indent_blank = arguments.take_flag("blank");
  const List lines = split_lines(self.followed_by(Value("\n", budget).text(), budget), false, budget);
  Text out(budget);
  for (const Value& line : lines) {
    const bool first = &line == lines.begin();
    if (!first) out.append("\n");
    if (first ? indent_first : indent_blank || line.is_true()) out.append(indentation.text());
    out.append(line.text());
  }
  return Value(std::move(out)).with_markup(self.is_markup());
}

Value truncate(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  const int64_t limit = arguments.take_integer("length", 255);
  const bool cut_words = arguments.take_flag("killwords");
  const Value ending = arguments.take("end", Value("...", budget));
  const int64_t leeway = arguments.take_integer("leeway", 5);
  const auto ending_size = static_cast<int64_t>(length(ending, budget));
  if (limit < ending_size || leeway < 0) fail("truncate() needs room for its ending, and no negative leeway");
  if (static_cast<int64_t>(length(self, budget)) - limit <= leeway) return self;
  const Value kept = self.substr(0, skip_characters(self.bytes(), limit - ending_size));
  return compute(Operator::kAdd, cut_words ? kept : kept.substr(0, kept.bytes().rfind(' ')), ending, budget);
}

Value wordcount(const Value& self, Arguments& arguments) {
  const Value string = to_string(self, arguments.budget);
  arguments.budget.spend(string.bytes().size() / 4);
  int64_t words = 0;
  bool in_word = false;
  for (Character character{0, 0, 0}; character.end < string.bytes().size();) {
    character = character_at(string.bytes(), character.end);
    const bool continues = in_word;
    in_word = is_letter(character.code) || is_numeric(character.code) || character.code == '_';
    words += in_word && !continues ? 1 : 0;
  }
  return Value(words);
}

std::optional<double> to_float(const Value& value, Budget& budget) {
  value.require_defined();
  if (value.is_number()) return value.number();
  if (!value.is_string()) return std::nullopt;
  budget.spend(10 + value.bytes().size());
  return parse_float(value.bytes());
}

Value float_filter(const Value& self, Arguments& arguments) {
  const Value fallback = arguments.take("default", Value(0.0));
  const std::optional<double> number = to_float(self, arguments.budget);
  return number ? Value(*number) : fallback;
}

Value int_filter(const Value& self, Arguments& arguments) {
  Value fallback = arguments.take("default", Value(0));
  const int64_t base = arguments.take_integer("base", 10);
  if (self.is(Type::kInteger) || self.is(Type::kHugeInteger)) return self;
  const std::optional<double> number = to_float(self, arguments.budget);
  if (self.is_string()) {
    if (const std::optional<int64_t> integer = parse_integer(self.bytes(), base)) return Value(*integer);
  }
  return number && std::isfinite(*number) ? Value(truncate_to_integer(*number)) : fallback;
}

Value abs(const Value& self, Arguments& arguments) {
  if (self.is(Type::kFloat)) return Value(std::abs(self.number()));
  return self.integer() < 0 ? negate(self, arguments.budget) : Value(self.integer());
}

Value round(const Value& self, Arguments& arguments) {
  const double number = self.number();
  const auto digits = static_cast<int>(std::clamp<int64_t>(arguments.take_integer("precision", 0), -308, 308));
  const Value method = arguments.take("method", Value("common", arguments.budget));
  const double scale = std::pow(10.0, digits);
  if (method.bytes() == "ceil") return Value(std::ceil(number * scale) / scale + 0.0);  // Adding zero mends -0.0.
  if (method.bytes() == "floor") return Value(std::floor(number * scale) / scale + 0.0);
  if (method.bytes() != "common") fail("round() takes the method 'common', 'ceil' or 'floor'");
  if (digits < 0) {
    const double unit = std::pow(10.0, -digits);
    const double rounded = std::nearbyint(number / unit) * unit;
    return self.is(Type::kFloat) ? Value(rounded) : Value(truncate_to_integer(rounded));
  }
  if (!self.is(Type::kFloat)) return Value(self.integer());
  // Going through decimal digits rounds the exact value, as Python does: 2.675 is just below the tie.
  return Value(*to_float(Value(fmt::format("{:.{}f}", number, digits), arguments.budget), arguments.budget));
}

Value escape(const Value& self, Arguments& arguments) { return escape_html(self, arguments.budget); }

constexpr NamedBuiltin kScalarFilters[] = {
    {"default", default_filter},
    {"d", default_filter},
    {"attr", attr},
    {"tojson", tojson},
    {"string", [](const Value& self, Arguments& arguments) { return to_string(self, arguments.budget); }},
    {"safe",
     [](const Value& self, Arguments& arguments) { return to_string(self, arguments.budget).with_markup(true); }},
    {"escape", escape},
    {"e", escape},
    {"forceescape", [](const Value& self, Arguments& arguments) { return escape(self.with_markup(false), arguments); }},
    {"lower", case_filter<all_lower>},
    {"upper", case_filter<all_upper>},
    {"capitalize", case_filter<capital_first>},
    {"title", case_filter<capital_after_space>},
    {"trim", trim},
    {"replace", replace_filter},
    {"center", center},
    {"format", format_filter},
    {"indent", indent},
    {"truncate", truncate},
    {"wordcount", wordcount},
    {"float", float_filter},
    {"int", int_filter},
    {"abs", abs},
    {"round", round},
};

}  // namespace

std::span<const NamedBuiltin> scalar_filters() { return kScalarFilters; }

}  // namespace tovrin::jinja
