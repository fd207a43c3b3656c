#include "serving/prompting.h"

#include "engine/conversation.h"
#include "engine/image_prompt.h"
#include "grammar/reply_grammar.h"
#include "text/chat/plain_turns.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin {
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

// Agents send conversations that the APIs allow and some templates do not.
PromptText render_or_simplify(ChatRequest& chat, const ChatTemplate& chat_template) {
  try {
    return chat_template.render(chat);
  } catch (const Error&) {
    chat = with_plain_turns(std::move(chat));
    return chat_template.render(chat);
  }
}

std::vector<grammar::Tool> callable_tools(const Request& request) {
  std::vector<grammar::Tool> tools;
  if (!request.chat || !request.chat->tools || request.tool_choice.mode == ToolChoice::Mode::kNone) return tools;
  for (const Json& tool : *request.chat->tools) {
    const Json& function = tool.at("function");
    const auto name = function.at("name").get<std::string>();
    if (!request.tool_choice.name.empty() && name != request.tool_choice.name) continue;
    tools.push_back({name, &function.at("parameters"), request.strict_tools.contains(name)});
  }
  return tools;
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

  PromptText text = render_or_simplify(chat, *model.chat_template);
  const bool is_reasoning = model.format.is_reasoning_after(text);
  if (is_started && is_reasoning) text.text += fmt::format("\n{}\n\n", model.format.reasoning_end);
  append_to_prompt(text, opening);

  Prompted result{encode_prompt(text, *model.assets->tokenizer, request.images)};
  result.prompt.continues_text = is_started;
  result.opening = opening.text;
  result.is_reasoning = is_reasoning && !is_started;
  ReplyParser::Start start = ReplyParser::Start::kFresh;
  if (result.is_reasoning) start = ReplyParser::Start::kInReasoning;
  if (!request.prefill.empty()) start = ReplyParser::Start::kInText;
  result.parser.emplace(model.format, chat.tools, start);
  if (request.tool_choice.mode == ToolChoice::Mode::kRequired) TOVRIN_ASSERT(result.parser->push(opening.text).empty());
  if (result.prompt.tokens.size() <= model.scheduler->context()) {
    mark_return_points(result.prompt, std::move(chat), *model.chat_template, *model.assets->tokenizer);
  }
  return result;
}

std::shared_ptr<const Grammar> make_grammar(const Request& request, const Prompted& prompted,
                                            const ServedModel& model) {
  using Reasoning = grammar::ReplyRules::Reasoning;
  grammar::ReplyRules rules{.format = model.format,
                            .schema = request.schema,
                            .tools = callable_tools(request),
                            .must_call = request.tool_choice.mode == ToolChoice::Mode::kRequired,
                            .allows_many_calls = request.tool_choice.allows_many};
  const bool has_strict_tool = std::ranges::any_of(rules.tools, &grammar::Tool::is_strict);
  if (rules.schema == nullptr && !rules.must_call && !has_strict_tool) return nullptr;
  const bool may_start_reasoning = request.chat && request.thinks != false && prompted.opening.empty();
  const std::string_view mark = model.format.reasoning_start;
  if (may_start_reasoning && model.assets->tokenizer->find(mark.substr(0, mark.find_first_of(">]") + 1)))
    rules.reasoning = Reasoning::kAllowed;
  if (prompted.is_reasoning) rules.reasoning = Reasoning::kStarted;

  const std::string ebnf = with_subject("the JSON schema", [&] { return grammar::reply_grammar(rules); });
  return model.grammars->compile(ebnf, prompted.opening);
}

}  // namespace tovrin
