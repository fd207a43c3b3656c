#include "text/chat/reply_format.h"

#include "base/error.h"

namespace tovrin {

ReplyFormat ReplyFormat::of(const std::map<std::string, std::string>& chat_templates) {
  ReplyFormat format;
  auto source = chat_templates.find("tool_use");
  if (source == chat_templates.end()) source = chat_templates.find("default");
  if (source == chat_templates.end()) return format;
  const auto has = [&](std::string_view mark) { return source->second.find(mark) != std::string::npos; };
  if (has("<|tool_call>call:")) {
    format.calls = CallSyntax::kGemma;
  } else if (has("<tool_call>")) {
    format.calls = has("<function=") ? CallSyntax::kTaggedXml : CallSyntax::kTaggedJson;
  } else if (has("[TOOL_CALLS]")) {
    format.calls = has("[ARGS]") ? CallSyntax::kMistralArgs : CallSyntax::kMistralList;
  } else if (has("\"parameters\": ") && has("ipython")) {
    format.calls = CallSyntax::kBareJson;
  }
  if (has("[THINK]")) {
    format.reasoning_start = "[THINK]";
    format.reasoning_end = "[/THINK]";
  } else if (has("<|channel>")) {
    format.reasoning_start = "<|channel>thought";
    format.reasoning_end = "<channel|>";
  }
  return format;
}

bool ReplyFormat::is_reasoning_after(const PromptText& prompt) const {
  const std::string_view text = std::string_view(prompt.text).substr(0, prompt.text.find_last_not_of(" \n") + 1);
  return text.ends_with(reasoning_start) &&
         (prompt.content.empty() || prompt.content.back().end <= text.size() - reasoning_start.size());
}

// Each stops where the model's own tokens would be cut.
PromptText ReplyFormat::call_opening(std::string_view name) const {
  const auto around_name = [&](std::string_view before, std::string_view after) -> PromptText {
    if (name.empty()) return {std::string(before), {}};
    return {fmt::format("{}{}{}", before, name, after), {{before.size(), before.size() + name.size()}}};
  };
  switch (calls) {
    case CallSyntax::kTaggedJson:
      return around_name("<tool_call>\n{\"name\": \"", R"(", "arguments":)");
    case CallSyntax::kTaggedXml:
      return around_name("<tool_call>\n<function=", ">\n");
    case CallSyntax::kBareJson:
      return around_name(R"({"name": ")", R"(", "parameters":)");
    case CallSyntax::kMistralList:
      return around_name(R"([TOOL_CALLS][{"name": ")", R"(", "arguments":)");
    case CallSyntax::kMistralArgs:
      return around_name("[TOOL_CALLS]", "[ARGS]");
    case CallSyntax::kGemma:
      return around_name("<|tool_call>call:", "");
    case CallSyntax::kNone:
      break;
  }
  fail("this model's chat template has no known format for tool calls");
}

}  // namespace tovrin
