#include "text/chat/reply_parser.h"

#include <nlohmann/json.hpp>

#include "support/support.h"

namespace tovrin {
namespace {

using Start = ReplyParser::Start;

std::shared_ptr<const Json> scripted_tools() {
  return std::make_shared<const Json>(parse_json(R"([{"function": {"name": "g"}},
    {"function": {"name": "f", "parameters": {"properties": {"s": {"type": "string"}, "n": {"type": "integer"},
      "b": {"type": "boolean"}, "o": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "e": {"enum": ["1"]},
      "r": {"$ref": "#/$defs/r"}}, "$defs": {"r": {"const": "10"}}}}}])"));
}

// R(reasoning), T(text) and C(name arguments), with neighbours of one kind joined.
std::string summary(const std::vector<ReplyPiece>& pieces) {
  std::string text;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const auto& [kind, words, call] = pieces[i];
    EXPECT_EQ(words.empty(), kind == ReplyPiece::Kind::kCall);
    if (kind == ReplyPiece::Kind::kCall) {
      text += fmt::format("C({} {})", call.name, call.arguments);
    } else if (i > 0 && pieces[i - 1].kind == kind) {
      text.insert(text.size() - 1, words);
    } else {
      text += fmt::format("{}({})", kind == ReplyPiece::Kind::kText ? 'T' : 'R', words);
    }
  }
  return text;
}

std::string parse_pieces(ReplyParser parser, const std::vector<std::string_view>& texts) {
  std::vector<ReplyPiece> pieces;
  for (const std::string_view text : texts) std::ranges::move(parser.push(text), std::back_inserter(pieces));
  std::ranges::move(parser.finish(), std::back_inserter(pieces));
  return summary(pieces);
}

// The result must be the same for the whole reply, cut in two at every byte, and byte by byte. So must it be for every
// reply that was cut short.
std::string parse_reply(CallSyntax syntax, std::string_view reply, Start start = Start::kFresh) {
  const ReplyFormat gemma = ReplyFormat::of({{"default", "<|channel><|tool_call>call:"}});
  const ReplyParser parser(syntax == gemma.calls ? gemma : ReplyFormat{syntax}, scripted_tools(), start);
  std::string whole = parse_pieces(parser, {reply});
  std::vector<std::string_view> bytes;
  for (size_t at = 0; at < reply.size(); ++at) {
    EXPECT_EQ(parse_pieces(parser, {reply.substr(0, at), reply.substr(at)}), whole) << "cut at " << at;
    bytes.push_back(reply.substr(at, 1));
    EXPECT_EQ(parse_pieces(parser, bytes), parse_pieces(parser, {reply.substr(0, at + 1)})) << "ended at " << at;
  }
  return whole;
}

void expect_text(CallSyntax syntax, std::string_view reply) {
  EXPECT_EQ(parse_reply(syntax, reply), fmt::format("T({})", reply));
}

TEST(ReplyParser, ReasoningCountsOnlyAtTheStart) {
  EXPECT_EQ(parse_reply(CallSyntax::kNone, "\n<think>\na <b\n\nc\n</think>\n\nd \n"), "R(a <b\n\nc)T(d \n)");
  EXPECT_EQ(parse_reply(CallSyntax::kNone, "<think>\n\n</think>\n\nd"), "T(d)");
  EXPECT_EQ(parse_reply(CallSyntax::kNone, "<think>a</thi"), "R(a</thi)");
  EXPECT_EQ(parse_reply(CallSyntax::kNone, "a\n</think>b", Start::kInReasoning), "R(a)T(b)");
  EXPECT_EQ(parse_reply(CallSyntax::kNone, " <think>a", Start::kInText), "T( <think>a)");
  for (const char* text : {" a <think>b</think>", " <thin", " \n"}) expect_text(CallSyntax::kNone, text);
}

TEST(ReplyParser, TaggedJson) {
  EXPECT_EQ(parse_reply(CallSyntax::kTaggedJson, R"(<think><tool_call></think> Well.
<tool_call>
{"name": "f", "arguments": {"s": "}\"</tool_call>\\", "n": {"é": [1]}}}
</tool_call>
<tool_call>{"arguments": "{}", "name": "other"}</tool_call> Done.)"),
            R"x(R(<tool_call>)T(Well.)C(f {"s":"}\"</tool_call>\\","n":{"é":[1]}})C(other {})T(Done.))x");
  EXPECT_EQ(parse_reply(CallSyntax::kTaggedJson, R"(<tool_call>{"name": "g"})"), "C(g {})");
  EXPECT_EQ(parse_reply(CallSyntax::kTaggedJson, R"(Use <tool_call> so: <tool_call>{"name": "g"}</tool_c)"),
            "T(Use <tool_call> so:)C(g {})");
}

TEST(ReplyParser, Gemma) {
  EXPECT_EQ(parse_reply(CallSyntax::kGemma,
                        R"(Well.<|tool_call>call:f{n:-1.5,o:None,s:<|"|>a "b"}\,:<tool_call|><|"|>,x:[{é:true},[]]})"
                        "<tool_call|><|tool_call>call:g{}<tool_call|>"),
            R"(T(Well.)C(f {"n":-1.5,"o":null,"s":"a \"b\"}\\,:<tool_call|>","x":[{"é":true},[]]})C(g {}))");
  for (const char* text : {R"(<|tool_call>call:f{s:<|"|>cut)", "<|tool_call>f{}", "<|tool_call>call:f{s:bare}"}) {
    expect_text(CallSyntax::kGemma, text);
  }
  const ReplyParser parser(ReplyFormat::of({{"default", "<|channel>"}}), nullptr, Start::kFresh);
  EXPECT_EQ(parse_pieces(parser, {"<|channel>", "thought\nHm\n<chan", "nel|>Yes"}), "R(Hm)T(Yes)");
}

TEST(ReplyParser, GemmasChannelsMayBeLeftOpenOrStray) {
  const auto parse = [](std::string_view reply) { return parse_reply(CallSyntax::kGemma, reply); };
  EXPECT_EQ(parse("<|channel>thought\nHm <|tool_call>call:g{}<tool_call|>"), "R(Hm)C(g {})");
  EXPECT_EQ(parse("Yes <channel|>sir.<|channel>thought\n<channel|>"), "T(Yes sir.)");
  EXPECT_EQ(parse("<|channel><|channel>thought\nHm<channel|>A<|channel>thought\nNo<channel|>B"), "R(Hm)T(A)R(No)T(B)");
}

TEST(ReplyParser, WhatIsNoCallStaysText) {
  for (const char* text :
       {"a <tool_call>\n{\"name\": \"f\", \"arguments\": {\"s\": \"cut", "<tool_call>{'name': 'f'}\n</tool_call> b ",
        R"(<tool_call>{"name": "f", "arguments": [1]}</tool_call>)", R"(<tool_call>{"name": "a b"})",
        R"(<tool_call>{"name": "f", "n": 1})", "<tool_call></tool_call>", "a <tool_"}) {
    expect_text(CallSyntax::kTaggedJson, text);
  }
  expect_text(CallSyntax::kTaggedJson, "<tool_call>" + std::string(260, ' ') + R"({"name": "g"})");
  expect_text(CallSyntax::kTaggedXml, "<tool_call>\n<function=f>\n<parameter=s>\ncut");
  expect_text(CallSyntax::kTaggedXml, "<function=f>what</function> <function=");
  expect_text(CallSyntax::kMistralArgs, "[TOOL_CALLS]f{}");
  expect_text(CallSyntax::kMistralList, "[TOOL_CALLS][1, {}]");
  const ReplyParser without_tools({CallSyntax::kTaggedJson}, nullptr, Start::kFresh);
  EXPECT_EQ(parse_pieces(without_tools, {R"(<tool_call>{"name": "g"})"}), R"(T(<tool_call>{"name": "g"}))");
}

TEST(ReplyParser, XmlValuesTakeTheirSchemasTypes) {
  EXPECT_EQ(parse_reply(CallSyntax::kTaggedXml,
                        "<tool_call>\n<function=f>\n<parameter=s>\n12\n</parameter>\n<parameter=n>\n12\n</parameter>\n"
                        "<parameter=b>True</parameter><parameter=o>None</parameter><parameter=e>1</parameter>"
                        "<parameter=x>[1]</parameter>\n</function>\n</tool_call>\n<function=g>\n</function>"),
            R"(C(f {"s":"12","n":12,"b":true,"o":null,"e":"1","x":[1]})C(g {}))");
  EXPECT_EQ(parse_reply(CallSyntax::kTaggedXml,
                        "a\n\n<function=f><parameter=s>\n </function></parameter>x\n\n</parameter></function>"),
            R"(T(a)C(f {"s":" </function></parameter>x\n"}))");
}

TEST(ReplyParser, AnXmlValueFollowsAReferenceAndNeverSwallowsWhatComesNext) {
  EXPECT_EQ(parse_reply(CallSyntax::kTaggedXml, "<function=f><parameter=r>10</parameter></function>"),
            R"(C(f {"r":"10"}))");
  expect_text(CallSyntax::kTaggedXml, "<function=f>\n<parameter=s>\nOslo\n<parameter=n>\n2\n</parameter>\n</function>");
  expect_text(CallSyntax::kTaggedXml,
              "<function=f>\n<parameter=s>\nOslo\n</function>\n</tool_call>\n<tool_call>\n<function=g>\n<parameter=x>\n"
              "Rome\n</parameter>\n</function>");
}

TEST(ReplyParser, BareJsonIsACallOnlyAtTheStartAndOfAKnownTool) {
  EXPECT_EQ(parse_reply(CallSyntax::kBareJson, R"( {"name": "f", "parameters": {"n": 1}}; {"name": "g"})"),
            R"(C(f {"n":1})C(g {}))");
  expect_text(CallSyntax::kBareJson, R"( {"name": "Ada", "parameters": {}} )");
  expect_text(CallSyntax::kBareJson, R"(So {"name": "g", "parameters": {}})");
}

TEST(ReplyParser, Mistral) {
  EXPECT_EQ(parse_reply(CallSyntax::kMistralList,
                        R"([TOOL_CALLS] [{"name": "f", "arguments": {"n": 1}, "id": "a"}, {"name": "g"}], so)"),
            R"(C(f {"n":1})C(g {})T(, so))");
  EXPECT_EQ(parse_reply(CallSyntax::kMistralArgs, R"(a[TOOL_CALLS]f[ARGS]{"n": 1}[TOOL_CALLS]g[CALL_ID]abc[ARGS]{})"),
            R"(T(a)C(f {"n":1})C(g {}))");
}

TEST(ReplyParser, HoldsBackOnlyWhatMayBeAMark) {
  ReplyParser parser({CallSyntax::kTaggedJson}, scripted_tools(), Start::kFresh);
  EXPECT_EQ(summary(parser.push("a <tool")), "T(a)");
  EXPECT_EQ(summary(parser.push("s>")), "T( <tools>)");
  EXPECT_EQ(summary(parser.push(R"(<tool_call>{"name": "g")")), "");
  EXPECT_EQ(summary(parser.push("}")), "C(g {})");
}

TEST(ReplyFormat, EachTemplatesOpeningIsTheStartOfItsCall) {
  const std::vector<std::pair<std::string, std::string>> sources_and_endings = {
      {"<tool_call>", " {}}"},
      {"<tool_call><function=", "</function>"},
      {R"(ipython "parameters": )", " {}}"},
      {"[TOOL_CALLS][", " {}}]"},
      {"[TOOL_CALLS][ARGS]", "{}"}};
  for (const auto& [source, ending] : sources_and_endings) {
    const ReplyFormat format = ReplyFormat::of({{"default", ""}, {"tool_use", source}});
    const PromptText opening = format.call_opening("g");
    EXPECT_EQ(parse_reply(format.calls, opening.text + ending), "C(g {})") << source;
    ASSERT_EQ(opening.content.size(), 1);
    EXPECT_EQ(opening.text.substr(0, opening.content[0].begin), format.call_opening("").text);
  }
  EXPECT_EQ(ReplyFormat::of({{"default", "{{ messages }}"}}).calls, CallSyntax::kNone);
}

TEST(ReplyFormat, OnlyTheTemplateOpensReasoning) {
  EXPECT_TRUE(ReplyFormat().is_reasoning_after({"hi<think>\n", {{0, 2}}}));
  EXPECT_FALSE(ReplyFormat().is_reasoning_after({"hi<think>\n", {{0, 9}}}));
  EXPECT_FALSE(ReplyFormat().is_reasoning_after({"<think>\n\n</think>\n\n", {}}));
  const ReplyParser parser(ReplyFormat::of({{"default", "[THINK]"}}), nullptr, Start::kFresh);
  EXPECT_EQ(parse_pieces(parser, {"[THINK]a[/THINK]b"}), "R(a)T(b)");
}

}  // namespace
}  // namespace tovrin
