// How a model marks its reasoning and its tool calls.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "text/tokenizer/prompt_text.h"

namespace tovrin {

enum class CallSyntax {
  kNone,
  kTaggedJson,   // <tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>             Qwen2.5, Qwen3, Hermes
  kTaggedXml,    // <tool_call><function=f><parameter=a>1</parameter></function></tool_call> Qwen3-Coder, Qwen3.5
  kBareJson,     // {"name": "f", "parameters": {"a": 1}}, as the whole reply               Llama 3
  kMistralList,  // [TOOL_CALLS][{"name": "f", "arguments": {"a": 1}}]
  kMistralArgs,  // [TOOL_CALLS]f[ARGS]{"a": 1}
  kGemma,        // <|tool_call>call:f{a:1,b:<|"|>text<|"|>}<tool_call|>
};

struct ReplyFormat {
  CallSyntax calls = CallSyntax::kNone;
  std::string_view reasoning_start = "<think>";
  std::string_view reasoning_end = "</think>";

  // From the marks that the template for requests with tools writes.
  static ReplyFormat of(const std::map<std::string, std::string>& chat_templates);

  // Whether the template has left the prompt inside the reasoning. A message that ends in the mark has not.
  bool is_reasoning_after(const PromptText& prompt) const;

  // The start of a call of `name`, or of any tool if that is empty, for the model to go on from.
  PromptText call_opening(std::string_view name) const;
};

}  // namespace tovrin
