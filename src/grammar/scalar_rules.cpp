#include "grammar/scalar_rules.h"

#include <fmt/ranges.h>
#include <json_schema_converter.h>  // XGrammar's, for the regular expression of a range

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "grammar/pattern.h"

namespace tovrin::grammar {
namespace {

// Bounds beyond this are left to the digits that a number may have. Within it, a double holds every integer.
constexpr double kGreatestInteger = 0x1p53;
constexpr int64_t kMostMultiples = 1000;
constexpr const char* kNothing = "\"\"";

struct Bound {
  double value = 0;
  bool is_exclusive = false;
};

// The tightest. `sign` is 1 for a lower bound and -1 for an upper one.
std::optional<Bound> bound_of(const Schema& schema, const char* inclusive, const char* exclusive, int sign) {
  std::optional<Bound> tightest;
  for (const char* keyword : {inclusive, exclusive}) {
    for (const Subschema& stated : schema.all(keyword)) {
      const Bound bound{stated.json->get<double>(), keyword == exclusive};
      if (sign * bound.value >= kGreatestInteger) stated.refuse("the bound is beyond 2^53");
      if (!tightest || sign * bound.value >= sign * tightest->value) tightest = bound;
    }
  }
  return tightest;
}

struct Range {
  Bound low{-kGreatestInteger, true};
  Bound high{kGreatestInteger, true};
  bool is_stated = false;
};

Range range_of(const Schema& schema) {
  Range range;
  const std::optional<Bound> low = bound_of(schema, "minimum", "exclusiveMinimum", 1);
  const std::optional<Bound> high = bound_of(schema, "maximum", "exclusiveMaximum", -1);
  if (low && low->value > range.low.value) range.low = *low;
  if (high && high->value < range.high.value) range.high = *high;
  range.is_stated = low || high;
  return range;
}

// A rule for each remainder that the digits so far can leave.
std::string positive_multiples(Rules& rules, int64_t divisor) {
  std::vector<std::string> names(static_cast<size_t>(divisor));
  for (std::string& name : names) name = rules.reserve();
  const auto next_digit = [&](int64_t remainder, int64_t first) {
    std::vector<std::string> options;
    for (int64_t digit = first; digit < 10; ++digit) {
      options.push_back(
          fmt::format("\"{}\" {}", digit, names[static_cast<size_t>((remainder * 10 + digit) % divisor)]));
    }
    return any_of(options);
  };
  for (int64_t i = 0; i < divisor; ++i) {
    rules.define(names[static_cast<size_t>(i)], (i == 0 ? "\"\" | " : "") + next_digit(i, 0));
  }
  return next_digit(0, 1);
}

std::string multiples(Rules& rules, const Subschema& stated, int64_t first, int64_t last) {
  const double value = stated.json->get<double>();
  if (value < 1 || value >= kGreatestInteger || value != std::trunc(value)) {
    stated.refuse("multipleOf is supported only for a whole number from 1 up");
  }
  const auto divisor = static_cast<int64_t>(value);
  std::vector<std::string> options;
  if ((last - first) / divisor <= kMostMultiples) {
    for (int64_t n = first + (divisor - first % divisor) % divisor; n <= last; n += divisor) {
      options.push_back(literal(std::to_string(n)));
    }
    if (options.empty()) stated.refuse("no number in the range is such a multiple");
    return any_of(options);
  }
  constexpr auto kNoBound = static_cast<int64_t>(kGreatestInteger) - 1;
  const bool has_negatives = first == -kNoBound;
  if (divisor > 100 || last < kNoBound || (!has_negatives && (first < 0 || first > divisor))) {
    stated.refuse(fmt::format("multipleOf needs a range of at most {} multiples, or a divisor up to 100 and no maximum",
                              kMostMultiples));
  }
  return fmt::format("({}{} {})", first <= 0 ? "\"0\" | " : "", has_negatives ? "\"-\"?" : "",
                     positive_multiples(rules, divisor));
}

// Part of what the format allows. Those that are not here are only annotations, as the standard has it.
std::optional<std::string> regex_of_format(const Json& name) {
  const std::string leap_year = "([1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)";
  const std::string day = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31";
  std::string date = fmt::format("([1-9][0-9]{{3}}-({})|{}-02-29)", day, leap_year);
  const std::string hours = "([01][0-9]|2[0-3]):[0-5][0-9]";
  std::string time = fmt::format("{0}:[0-5][0-9](\\.[0-9]{{1,6}})?(Z|[-+]{0})", hours);
  const std::string label = "[a-z0-9]+(-[a-z0-9]+)*";
  const std::string byte = "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])";
  const std::string hex = "[0-9a-fA-F]";
  if (name == "date") return date;
  if (name == "time") return time;
  if (name == "date-time") return date + "T" + time;
  if (name == "duration") {
    const std::string clock = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
    return fmt::format(R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)({0})?|{0}|\d+W))", clock);
  }
  if (name == "email") return fmt::format(R"(\w+([-+.]\w+)*@({}\.)+[a-z]{{2,}})", label);
  if (name == "hostname") return fmt::format("{0}(\\.{0})*", label);
  if (name == "ipv4") return fmt::format("({0}\\.){{3}}{0}", byte);
  if (name == "ipv6") return fmt::format("({0}:){{7}}{0}|(({0}:){{1,3}}|:):({0}(:{0}){{0,3}})?", hex + "{1,4}");
  if (name == "uuid") return fmt::format("{0}{{8}}(-{0}{{4}}){{3}}-{0}{{12}}", hex);
  if (name != "uri") return std::nullopt;
  const std::string path = fmt::format(R"([-\w.~!$&'()*+,;=:@/?]*(%{}{{2}}[-\w.~!$&'()*+,;=:@/?]*)*)", hex);
  return fmt::format("[a-z]{{2,8}}://{0}(\\.{0})*(:[1-9][0-9]{{0,3}})?(/{1}(#{1})?)?", label, path);
}

struct Lengths {
  uint64_t least;
  uint64_t most;
};

Lengths lengths_of(const Schema& schema) {
  const Lengths lengths{schema.least("minLength"), schema.most("maxLength")};
  if (lengths.least > lengths.most) schema.refuse("minLength is above maxLength");
  return lengths;
}

// XGrammar counts a rule's characters as it goes, where a repetition would take a pass over the vocabulary for each.
// The rule must be able to end after any character.
std::string at_most(uint64_t count) { return count == kUnbounded ? "" : fmt::format("[max_chars={}]", count); }

// For a string with a `pattern` or a `format`.
std::optional<std::string> patterned(Rules& rules, const Schema& schema, Spelling spelling, const std::string& end) {
  const Lengths lengths = lengths_of(schema);
  const std::optional<Subschema> stated = schema.single("pattern");
  const std::optional<Subschema> format = schema.single("format");
  if (!stated && !(format && regex_of_format(*format->json))) return std::nullopt;
  try {
    Pattern pattern = parse_pattern(stated ? stated->json->get<std::string>() : *regex_of_format(*format->json));
    if (limit_length(pattern, lengths.least, lengths.most)) return pattern_rule(rules, pattern, spelling, end);
    // Once it has its shortest length, a URI is never more than this far from a place where it can end.
    constexpr uint64_t kOverrun = 16;
    if (stated || *format->json != "uri" || lengths.least > pattern.shortest() || lengths.most < 2 * kOverrun) {
      fail("it cannot be combined with this minLength or maxLength");
    }
    return rules.add(pattern_rule(rules, pattern, spelling, kNothing), at_most(lengths.most - kOverrun)) + " " + end;
  } catch (const Error& error) {
    (stated ? *stated : *format)
        .refuse(fmt::format("the {} is not supported: {}", stated ? "pattern" : "format", error.what()));
  }
}

// `least` characters of any kind, and then `next`.
std::string characters(Rules& rules, uint64_t least, Spelling spelling, const std::string& next) {
  return pattern_rule(rules, parse_pattern(fmt::format("[^]{{{}}}", least)), spelling, next);
}

// As text_without(), which takes bytes, and so could be cut inside a character. Each tag has one "<", at its start.
std::string characters_without(Rules& rules, std::span<const std::string_view> tags) {
  std::map<std::string_view, std::string> states;  // by the part of a tag that the text ends with
  for (const std::string_view tag : tags) {
    for (size_t size = 0; size < tag.size(); ++size) states[tag.substr(0, size)];
  }
  std::string& start = rules.shared_name("characters without tags");
  if (!start.empty()) return start;
  for (auto& [part, name] : states) name = rules.reserve();
  for (const auto& [part, name] : states) {
    std::set<char> onward{'<'};
    for (const std::string_view tag : tags) {
      if (tag.starts_with(part)) onward.insert(tag[part.size()]);
    }
    std::vector<std::string> options{kNothing, fmt::format("[^{}] {}", fmt::join(onward, ""), states[""])};
    for (const char c : onward) {
      const auto next = states.find(c == '<' ? "<" : std::string(part) + c);
      if (next != states.end()) options.push_back(literal({&c, 1}) + " " + next->second);
    }
    rules.define(name, any_of(options));
  }
  return start = states[""];
}

std::string digits_rule(Rules& rules, const std::string& regex) {
  return pattern_rule(rules, parse_pattern(regex), Spelling::kJson, kNothing);
}

}  // namespace

std::string integer_rule(Rules& rules, const Schema& schema) {
  const auto [low, high, is_stated] = range_of(schema);
  const auto first = static_cast<int64_t>(low.is_exclusive ? std::floor(low.value) + 1 : std::ceil(low.value));
  const auto last = static_cast<int64_t>(high.is_exclusive ? std::ceil(high.value) - 1 : std::floor(high.value));
  if (first > last) schema.refuse("no integer lies between the minimum and the maximum");
  const std::optional<Subschema> divisor = schema.single("multipleOf");
  if (divisor && *divisor->json != 1) return multiples(rules, *divisor, first, last);
  return is_stated ? digits_rule(rules, xgrammar::GenerateRangeRegex(first, last)) : "json_integer";
}

std::string number_rule(Rules& rules, const Schema& schema) {
  if (schema.single("multipleOf")) return integer_rule(rules, schema);
  const auto [low, high, is_stated] = range_of(schema);
  if (!is_stated) return "json_number";
  // XGrammar writes up to six decimals.
  const bool is_point = low.value == high.value && !low.is_exclusive && !high.is_exclusive;
  if (is_point) return literal(Json(low.value).dump());
  if (high.value - low.value < 2e-6) schema.refuse("the minimum is not below the maximum by 0.000002 or more");
  return digits_rule(rules,
                     xgrammar::GenerateFloatRangeRegex(low.value, high.value, low.is_exclusive, high.is_exclusive));
}

std::string string_rule(Rules& rules, const Schema& schema) {
  const std::string quote = literal("\"");
  if (const auto text = patterned(rules, schema, Spelling::kJson, quote)) return quote + " " + *text;
  const auto [least, most] = lengths_of(schema);
  if (most == kUnbounded || most == least) {
    return quote + " " + characters(rules, least, Spelling::kJson, most == least ? quote : "json_string_end");
  }
  return fmt::format("{0} {1} {0}", quote,
                     rules.add(characters(rules, least, Spelling::kJson, "json_chars"), at_most(most)));
}

std::string bare_string_rule(Rules& rules, const Schema& schema, std::span<const std::string_view> tags) {
  if (const auto text = patterned(rules, schema, Spelling::kBetweenTags, kNothing)) return *text;
  const auto [least, most] = lengths_of(schema);
  if (most == least) return characters(rules, least, Spelling::kBetweenTags, kNothing);
  const std::string rest = most == kUnbounded ? rules.add(text_without(tags)) : characters_without(rules, tags);
  return rules.add(characters(rules, least, Spelling::kBetweenTags, rest), at_most(most));
}

}  // namespace tovrin::grammar
