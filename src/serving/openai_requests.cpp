// The bodies of OpenAI's chat completions and completions, which the C API takes too.
#include "serving/content.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin {

Request read_chat_request(const Fields& body, const ServedModel& model) {
  const bool has_new_key = body.find("max_completion_tokens") != nullptr;
  Request request = read_common_fields(body, model, has_new_key ? "max_completion_tokens" : "max_tokens");
  const std::optional<int64_t> alternatives = body.integer("top_logprobs", 0, kMaxAlternatives);
  if (body.flag("logprobs") == true) {
    request.settings.alternatives = alternatives.value_or(0);
  } else if (alternatives > 0) {
    body.refuse("top_logprobs", "it needs \"logprobs\": true");
  }
  if (const auto effort = body.text("reasoning_effort")) request.thinks = *effort != "none";
  if (!body.objects("functions").empty()) body.refuse("functions", "send them as \"tools\"");
  request.tool_choice = read_tool_choice(body);

  Json tools = Json::array();
  for (const Fields& tool : body.objects("tools")) {
    if (tool.text("type").value_or("function") != "function") continue;
    tools.push_back(tool_definition(tool.object("function").value_or(tool), "parameters", request));
  }
  Json messages = Json::array();
  for (const Fields& message : body.objects("messages")) {
    messages.push_back(message.json());
    const Json* content = message.find("content");
    if (content != nullptr && content->is_array() &&
        std::ranges::any_of(message.objects("content"), Content::is_image_part))
      messages.back()["content"] = read_content(message, model, request);
  }
  request.chat = make_chat(messages, std::move(tools), body, model);
  return request;
}

Request read_completion_request(const Fields& body, const ServedModel& model) {
  Request request = read_common_fields(body, model, "max_tokens");
  request.settings.alternatives = body.integer("logprobs", 0, kMaxAlternatives);
  if (body.flag("echo") == true) body.refuse("echo", "it is not supported");
  if (!body.text("suffix").value_or("").empty()) body.refuse("suffix", "it is not supported");
  const Json* prompt = body.find("prompt");
  if (prompt == nullptr) body.refuse("prompt", "it is missing");
  if (prompt->is_array() && !prompt->empty() && !prompt->front().is_number()) {
    if (prompt->size() > 1) body.refuse("prompt", "a request takes one prompt. Send several, which run together");
    prompt = &prompt->front();
  }
  request.tokens = prompt->is_string()
                       ? model.assets->tokenizer->encode(prompt->get_ref<const std::string&>(), {.parse_control = true})
                       : read_tokens(*prompt, "prompt", model);
  return request;
}

}  // namespace tovrin
