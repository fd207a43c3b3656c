// That right answers can be written. tests/cli/test_serve_schemas.py shows that nothing else can.
#include <nlohmann/json.hpp>

#include <random>

#include "formats/checkpoint.h"
#include "grammar/constraint.h"
#include "grammar/reply_grammar.h"
#include "support/support.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::test {
namespace {

class Grammars : public testing::Test {
 protected:
  void use(const grammar::ReplyRules& rules) { grammar_ = compiler_.compile(grammar::reply_grammar(rules)); }
  void use(const Json& schema) { use(grammar::ReplyRules{.schema = &schema}); }

  bool takes(std::string_view text) const {
    Constraint constraint(grammar_);
    const auto allows = [&](Token token) {
      return (constraint.allowed()[static_cast<size_t>(token) / 32] >> token % 32 & 1) != 0;
    };
    for (const Token token : assets_.tokenizer->encode(text, {.add_bos = false})) {
      if (!allows(token)) return false;
      constraint.advance(token);
    }
    return allows(assets_.stop_tokens.at(0));
  }

 private:
  TextAssets assets_ = open_text_assets(data_path("models/qwen3"));
  GrammarCompiler compiler_{assets_.tokenizer, assets_.stop_tokens};
  std::shared_ptr<const Grammar> grammar_;
};

TEST_F(Grammars, TakeOrdinaryValues) {
  const Json cases = parse_json(R"([
    [{"type": "integer"}, 1767180240123456789, -1, 0],
    [{"type": "integer", "minimum": 0}, 9007199254740993, 0],
    [{"exclusiveMinimum": 0}, 3e-5, 6.02e23, 37.7749295, 12],
    [{"multipleOf": 0.01}, 19.99, -0.5, 3],
    [{"format": "uri"}, "http://localhost:11434/api", "file:///a", "s3://b/k", "mailto:a@b.co", "https://A.com?q=%20#x"],
    [{"format": "email", "maxLength": 254}, "a@B.com", "first.last+tag@cs.uni-bonn.de"],
    [{"format": "date"}, "2024-02-29", "2000-02-29", "1999-12-31"],
    [{"pattern": "^[a-z ]+$", "maxLength": 1000}, "any words at all"],
    [{"pattern": "\\S"}, "  not blank "],
    [{"maxLength": 524288}, "a \"line\"\n\tand é"],
    [{"properties": {"free": {"type": "object", "properties": {}}}}, {"free": {"any": [1, {"b": null}]}}, {}],
    [{"properties": {"name": {}}, "additionalProperties": true}, {"name": 1, "names": 2, "na": 3}, {"other": 1}]
  ])");
  for (const Json& row : cases) {
    use(row[0]);
    for (size_t i = 1; i < row.size(); ++i) EXPECT_TRUE(takes(row[i].dump()) && takes(row[i].dump(2))) << row[i];
  }
}

TEST_F(Grammars, TakeExactlyTheNumbersInARange) {
  std::mt19937 random(1);
  const auto number = [&] {
    return (static_cast<double>(random() % 2001) - 1000) / std::array{1, 10, 1000}.at(random() % 3);
  };
  for (int round = 0; round < 12; ++round) {
    const auto [low, high] = std::minmax({number(), number()});
    const bool is_open = round % 2 == 0;
    use(is_open ? Json{{"exclusiveMinimum", low}, {"exclusiveMaximum", high}}
                : Json{{"minimum", low}, {"maximum", high}});
    std::vector<double> values{low, high, std::nextafter(low, high), std::nextafter(high, 1e9)};
    std::erase_if(values, [](double value) { return fmt::format("{}", value).size() > 19; });
    std::generate_n(std::back_inserter(values), 40, number);
    for (const double value : values) {
      EXPECT_EQ(takes(fmt::format("{}", value)), is_open ? value > low && value < high : value >= low && value <= high)
          << value << " in " << low << " to " << high;
    }
  }
}

TEST_F(Grammars, AnXmlValueMayHoldMarkupButNotItsOwnEnd) {
  const Json schema = parse_json(R"({"properties": {"a": {"type": "string", "minLength": 1, "maxLength": 99}}})");
  use(grammar::ReplyRules{.format = {CallSyntax::kTaggedXml}, .tools = {{"f", &schema, true}}, .must_call = true});
  const auto call = [](std::string_view value) {
    return fmt::format("<tool_call>\n<function=f>\n<parameter=a>\n{}\n</parameter>\n</function>\n</tool_call>", value);
  };
  EXPECT_TRUE(takes(call("<p>\"a\"</p>\n<path/>")));
  EXPECT_FALSE(takes(call("</parameter>")) || takes(call("a</parameter>b")) || takes(call(std::string(100, 'a'))));
}

TEST(SchemaLimits, BranchingReferencesAreRefusedAtOnce) {
  Json schema = parse_json(R"({"properties": {"a": {"type": "string", "allOf": [{"$ref": "#/$defs/0"}]}}})");
  for (int depth = 0; depth < 20; ++depth) {
    const Json next = {{"$ref", fmt::format("#/$defs/{}", depth + 1)}};
    schema["$defs"][std::to_string(depth)]["anyOf"] = {next, next, next};
  }
  schema["$defs"]["20"] = true;
  EXPECT_THAT(
      error_of([&] { grammar::reply_grammar({.format = {CallSyntax::kTaggedXml}, .tools = {{"f", &schema, true}}}); }),
      testing::HasSubstr("too large"));
}

}  // namespace
}  // namespace tovrin::test
