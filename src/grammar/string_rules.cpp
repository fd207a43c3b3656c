#include <fmt/ranges.h>

#include <map>
#include <set>

#include "base/error.h"
#include "grammar/pattern.h"
#include "grammar/scalar_rules.h"

namespace tovrin::grammar {
namespace {

// What zod 4 writes beside the format "email". It has lookaheads, and takes all that our own does.
constexpr std::string_view kZodEmail =
    R"(^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$)";

// Part of what the format allows. Those that are not here are only annotations, as the standard has it.
std::optional<std::string> regex_of_format(const Json& name) {
  const std::string leap_year = "([1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)";
  const std::string day = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31";
  std::string date = fmt::format("([1-9][0-9]{{3}}-({})|{}-02-29)", day, leap_year);
  const std::string hours = "([01][0-9]|2[0-3]):[0-5][0-9]";
  std::string time = fmt::format("{0}:[0-5][0-9](\\.[0-9]{{1,6}})?(Z|[-+]{0})", hours);
  const std::string label = "([A-Za-z0-9]+(-[A-Za-z0-9]+)*)";
  const std::string byte = "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])";
  const std::string hex = "[0-9a-fA-F]";
  if (name == "date") return date;
  if (name == "time") return time;
  if (name == "date-time") return date + "T" + time;
  if (name == "duration") {
    const std::string clock = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
    return fmt::format(R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)({0})?|{0}|\d+W))", clock);
  }
  if (name == "email") return fmt::format(R"((\w+([-+.]\w+)*)@{0}(\.{0})*\.[A-Za-z]{{2,}})", label);
  if (name == "hostname") return fmt::format("{0}(\\.{0})*", label);
  if (name == "ipv4") return fmt::format("({0}\\.){{3}}{0}", byte);
  if (name == "ipv6") return fmt::format("({0}:){{7}}{0}|(({0}:){{1,3}}|:):({0}(:{0}){{0,3}})?", hex + "{1,4}");
  if (name == "uuid") return fmt::format("{0}{{8}}(-{0}{{4}}){{3}}-{0}{{12}}", hex);
  if (name != "uri") return std::nullopt;
  const std::string path = fmt::format(R"([-\w.~!$&'()*+,;=:@/?]*(%{}{{2}}[-\w.~!$&'()*+,;=:@/?]*)*)", hex);
  return fmt::format(R"([a-z][a-z0-9]{{1,9}}:(//[-\w.]*(:\d{{1,5}})?([/?]{0})?|/?\w{0})(#{0})?)", path);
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

// For a string with a `pattern` or a `format`.
std::optional<std::string> patterned(Rules& rules, const Schema& schema, Spelling spelling, const std::string& end) {
  const Lengths lengths = lengths_of(schema);
  const std::optional<Subschema> stated = schema.single("pattern");
  const std::optional<Subschema> format = schema.single("format");
  std::optional<std::string> regex = format ? regex_of_format(*format->json) : std::nullopt;
  if (stated) regex = *stated->json == kZodEmail ? regex_of_format("email") : stated->json->get<std::string>();
  if (!regex) return std::nullopt;
  try {
    return pattern_rule(rules, parse_pattern(*regex), lengths.least, lengths.most, spelling, end);
  } catch (const Error& error) {
    (stated ? *stated : *format)
        .refuse(fmt::format("the {} is not supported: {}", stated ? "pattern" : "format", error.what()));
  }
}

// `character` so many times, and then `next`.
std::string characters(Rules& rules, std::string_view character, uint64_t count, Spelling spelling,
                       const std::string& next) {
  return pattern_rule(rules, parse_pattern(fmt::format("{}{{{}}}", character, count)), 0, kUnbounded, spelling, next);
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

}  // namespace

std::string string_rule(Rules& rules, const Schema& schema) {
  const std::string quote = literal("\"");
  if (const auto text = patterned(rules, schema, Spelling::kJson, quote)) return quote + " " + *text;
  const auto [least, most] = lengths_of(schema);
  const bool is_counted = most != kUnbounded && most != least;
  const std::string rest = is_counted ? "json_chars" : most == least ? quote : "json_string_end";
  const std::string text = characters(rules, "[^]", least, Spelling::kJson, rest);
  return is_counted ? fmt::format("{0} {1} {0}", quote, rules.add(text, at_most(most))) : quote + " " + text;
}

std::string bare_string_rule(Rules& rules, const Schema& schema, std::span<const std::string_view> tags) {
  if (const auto text = patterned(rules, schema, Spelling::kBetweenTags, kNothing)) return *text;
  const auto [least, most] = lengths_of(schema);
  if (most == least) return characters(rules, "[^]", least, Spelling::kBetweenTags, kNothing);
  const std::string rest = most == kUnbounded ? rules.add(text_without(tags)) : characters_without(rules, tags);
  // Among the first characters, a "<" comes with enough after it to show that it starts none of our tags.
  const std::string_view first = most / 3 >= least ? "([^<]|<[^/p|<]|<p[^a<])" : "[^<]";
  return rules.add(characters(rules, first, least, Spelling::kBetweenTags, rest), at_most(most));
}

}  // namespace tovrin::grammar
