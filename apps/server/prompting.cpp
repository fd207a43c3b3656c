#include "server/prompting.h"

#include "engine/conversation.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::server {
namespace {

void append_to_prompt(PromptText& prompt, const PromptText& more) {
  for (const auto [begin, end] : more.content) {
    prompt.content.push_back({prompt.text.size() + begin, prompt.text.size() + end});
  }
  prompt.text += more.text;
}

// What the reply is made to start with.
PromptText opening_of(const Request& request, const ChatRequest& chat, const ServedModel& model) {
  const ToolChoice& choice = request.tool_choice;
  if (choice.mode != ToolChoice::Mode::kRequired) {
    if (request.prefill.empty()) return {};
    return {request.prefill, {{0, request.prefill.size()}}};
  }
  if (!chat.tools) fail("tool_choice: a call is required, but there are no tools");
  if (!request.prefill.empty()) fail("tool_choice: a call cannot be required of a reply that has been started");
  if (!choice.name.empty() && find_tool(*chat.tools, choice.name) == nullptr) {
    fail("tool_choice: there is no tool named {}", in_quotes(choice.name));
  }
  const bool has_one_tool = chat.tools->size() == 1;
  return model.format.call_opening(has_one_tool ? chat.tools->at(0).at("function").at("name").get<std::string>()
                                                : choice.name);
}

}  // namespace

Prompted make_prompt(const Request& request, const ServedModel& model) {
  if (!request.chat) {
    // A later prompt that repeats this one has to run its last token again, for the logits.
    return {{request.tokens, std::max<size_t>(request.tokens.size(), 1) - 1, true}};
  }
  if (!model.chat_template) {
    fail("this model has no chat template. Use /v1/completions, or serve it with --chat-template-file");
  }
  ChatRequest chat = *request.chat;
  if (request.tool_choice.mode == ToolChoice::Mode::kNone) chat.tools = nullptr;
  if (chat.tools && model.format.calls == CallSyntax::kNone) {
    fail("tools: this model's chat template has no known format for tool calls. --chat-template-file gives another");
  }
  const PromptText opening = opening_of(request, chat, model);
  const bool is_started = !opening.text.empty();
  if (is_started || request.thinks) chat.set_switch("enable_thinking", !is_started && *request.thinks);

  PromptText text = model.chat_template->render(chat);
  const bool is_reasoning = model.format.is_reasoning_after(text);
  if (is_started && is_reasoning) text.text += fmt::format("\n{}\n\n", model.format.reasoning_end);
  append_to_prompt(text, opening);

  Prompted result{{.tokens = model.assets->tokenizer->encode(text), .continues_text = is_started}};
  result.is_call_forced = request.tool_choice.mode == ToolChoice::Mode::kRequired;
  ReplyParser::Start start = ReplyParser::Start::kFresh;
  if (is_reasoning && !is_started) start = ReplyParser::Start::kInReasoning;
  if (!request.prefill.empty()) start = ReplyParser::Start::kInText;
  result.parser.emplace(model.format, chat.tools, start);
  if (result.is_call_forced) TOVRIN_ASSERT(result.parser->push(opening.text).empty());
  if (result.prompt.tokens.size() <= model.scheduler->context()) {
    mark_return_points(result.prompt, std::move(chat), *model.chat_template, *model.assets->tokenizer);
  }
  return result;
}

}  // namespace tovrin::server
