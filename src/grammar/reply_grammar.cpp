#include "grammar/reply_grammar.h"

#include "base/error.h"
#include "grammar/gemma_rules.h"
#include "grammar/schema_rules.h"
#include "text/chat/tool_call.h"

namespace tovrin::grammar {
namespace {

constexpr size_t kMaxTools = 512;

std::string any_arguments_rule(Rules& rules, CallSyntax syntax) {
  if (syntax == CallSyntax::kGemma) return any_gemma_object(rules);
  if (syntax != CallSyntax::kTaggedXml) return "json_object";
  return fmt::format(R"(("<parameter=" [a-zA-Z0-9_.\-]+ ">\n" {} "\n</parameter>\n")*)",
                     rules.add(text_without(kXmlValueEnds)));
}

std::string arguments_rule(Rules& rules, const Tool& tool, CallSyntax syntax) {
  const auto translate = syntax == CallSyntax::kTaggedXml ? xml_arguments_rule
                         : syntax == CallSyntax::kGemma   ? gemma_arguments_rule
                                                          : json_arguments_rule;
  try {
    Rules more = rules;
    const std::string rule = translate(more, *tool.parameters);
    // Nobody asked for the others to be enforced, so they may not take long to compile.
    if (tool.is_strict || (more.text().size() < kMaxGrammarBytes / 2 && more.passes() < kMaxPasses / 8)) {
      rules = std::move(more);
      return rule;
    }
  } catch (const Error& error) {
    if (tool.is_strict) fail("the parameters of the tool \"{}\": {}", tool.name, error.what());
  }
  return any_arguments_rule(rules, syntax);
}

// A call is its mark, what the tool's opening adds to that, the arguments and an end.
struct CallParts {
  std::string_view mark;
  std::string_view end;
  std::string_view between;  // two calls
  std::string_view last;     // after all of them
};

CallParts parts_of(CallSyntax syntax) {
  switch (syntax) {
    case CallSyntax::kTaggedJson:
      return {"<tool_call>", "}\n</tool_call>", "\n<tool_call>"};
    case CallSyntax::kTaggedXml:
      return {"<tool_call>", "</function>\n</tool_call>", "\n<tool_call>"};
    case CallSyntax::kMistralList:
      return {"[TOOL_CALLS][", "}", ", ", "]"};
    case CallSyntax::kMistralArgs:
      return {"[TOOL_CALLS]", "", "[TOOL_CALLS]"};
    case CallSyntax::kGemma:
      return {"<|tool_call>", "<tool_call|>", "<|tool_call>"};
    default:
      return {R"({"name": ")", "}"};
  }
}

// What follows the first mark.
std::string calls_rule(Rules& rules, const ReplyRules& reply) {
  if (reply.tools.size() > kMaxTools) fail("a call can be held to {} tools at most", kMaxTools);
  const CallParts parts = parts_of(reply.format.calls);
  std::vector<std::string> options;
  for (const Tool& tool : reply.tools) {
    const std::string opening = reply.format.call_opening(tool.name).text.substr(parts.mark.size());
    options.push_back(fmt::format("{} {} {}", literal(opening), opening.ends_with("\":") ? R"(" "?)" : "",
                                  arguments_rule(rules, tool, reply.format.calls)));
  }
  const std::string call = rules.add(fmt::format("{} {}", any_of(options), literal(parts.end)));
  const uint64_t more = reply.allows_many_calls && !parts.between.empty() ? kUnbounded : 0;
  return rules.add(
      fmt::format("{} {} {}", call, repeated(literal(parts.between) + " " + call, 0, more), literal(parts.last)));
}

// A space at the start is how SentencePiece begins a text.
std::string answer_rule(Rules& rules, const ReplyRules& reply) {
  std::vector<std::string> options;
  if (reply.schema != nullptr) options.push_back(R"(" "? )" + value_rule(rules, *reply.schema));
  if (reply.tools.empty()) return any_of(options);

  const std::string_view mark = parts_of(reply.format.calls).mark;
  std::string calls = fmt::format("{} {}", literal(mark), calls_rule(rules, reply));
  if (reply.must_call) return calls;
  if (reply.schema != nullptr) return any_of({options[0], calls});
  // Llama 3 has no mark but a brace at the start.
  if (reply.format.calls == CallSyntax::kBareJson) return any_of({R"([^{< \n] [^\u0000]*)", calls});
  return fmt::format("{} ({})?", rules.add(text_without(mark.substr(0, mark.find_first_of(">]") + 1))), calls);
}

}  // namespace

std::string reply_grammar(const ReplyRules& reply) {
  Rules rules;
  std::string root = answer_rule(rules, reply);
  if (reply.reasoning != ReplyRules::Reasoning::kNone) {
    std::vector<std::string_view> ends{reply.format.reasoning_end};
    if (reply.format.calls == CallSyntax::kGemma) ends.emplace_back("<|tool_call>");  // The parser would take it.
    const std::string rest =
        fmt::format(R"({} {} "\n"{{0,2}})", rules.add(text_without(ends)), literal(reply.format.reasoning_end));
    root = reply.reasoning == ReplyRules::Reasoning::kStarted
               ? fmt::format("{} ({})", rest, root)
               : fmt::format("({} {})? ({})", literal(reply.format.reasoning_start), rest, root);
  }
  rules.define("root", root);
  return rules.text();
}

}  // namespace tovrin::grammar
