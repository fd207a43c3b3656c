// Anthropic's /v1/messages.
#include "server/writer.h"
#include "serving/content.h"

namespace tovrin::server {
namespace {

// A tool's result is a block of the user's message here, and a message of its own to a template.
void add_turn(const Fields& turn, Content said, Json& messages) {
  Json message = {{"role", turn.required_text("role")}, {"content", ""}};
  if (turn.find("content") == nullptr) turn.refuse("content", "it is missing");
  if (turn.has_text("content")) {
    message["content"] = turn.required_text("content");
    return messages.push_back(std::move(message));
  }
  bool has_results = false;
  for (const Fields& block : turn.objects("content")) {
    const std::string type = block.required_text("type");
    if (type == "text" || (type == "image" && message["role"] != "assistant")) {
      said.add(block);
    } else if (type == "thinking") {
      message["reasoning_content"] = block.required_text("thinking");
    } else if (type == "tool_use") {
      const std::optional<Fields> input = block.object("input");
      message["tool_calls"].push_back(tool_call_entry(block.required_text("id"), block.required_text("name"),
                                                      input ? input->json() : Json::object()));
    } else if (type == "tool_result") {
      const std::string content =
          (block.flag("is_error") == true ? "Error: " : "") + read_tool_result(block, "content");
      messages.push_back(
          {{"role", "tool"}, {"tool_call_id", block.required_text("tool_use_id")}, {"content", content}});
      has_results = true;
    } else if (type != "redacted_thinking") {
      block.refuse("type", fmt::format("blocks of type {} are not supported", in_quotes(type)));
    }
  }
  message["content"] = said.text();
  if (!has_results || !said.text().empty()) messages.push_back(std::move(message));
}

// Claude Code starts with a line for Anthropic's accounts. It changes with each request, so no prefix would be reused.
std::string read_system(const Fields& body) {
  std::string text = read_text_parts(body, "system");
  if (text.starts_with("x-anthropic-billing-header:")) text.erase(0, std::min(text.find('\n'), text.size() - 1) + 1);
  return text;
}

ToolChoice read_anthropic_choice(const Fields& choice) {
  const std::string type = choice.required_text("type");
  const bool allows_many = choice.flag("disable_parallel_tool_use") != true;
  if (type == "auto") return {ToolChoice::Mode::kAuto, "", allows_many};
  if (type == "none") return {ToolChoice::Mode::kNone};
  if (type == "any") return {ToolChoice::Mode::kRequired, "", allows_many};
  if (type == "tool") return {ToolChoice::Mode::kRequired, choice.required_text("name"), false};
  choice.refuse("type", R"(expected "auto", "none", "any" or "tool")");
}

// Here the cached tokens are not among the input's.
Json message_usage(size_t prompt_tokens, size_t cached_tokens, size_t output_tokens) {
  return {{"input_tokens", prompt_tokens - cached_tokens},
          {"cache_creation_input_tokens", 0},
          {"cache_read_input_tokens", cached_tokens},
          {"output_tokens", output_tokens}};
}

const char* stop_reason_for(Ending ending, const Reply& reply) {
  switch (ending) {
    case Ending::kCalls:
      return "tool_use";
    case Ending::kLength:
      return "max_tokens";
    case Ending::kContextFull:
      return "model_context_window_exceeded";
    case Ending::kStop:
      break;
  }
  return reply.stop_string.empty() ? "end_turn" : "stop_sequence";
}

class MessagesWriter final : public Writer {
 public:
  using Writer::Writer;

  void begin(size_t prompt_tokens) override {
    message_ = {{"id", random_id("msg_")},  {"type", "message"},
                {"role", "assistant"},      {"model", model_.name},
                {"content", Json::array()}, {"stop_reason", nullptr},
                {"stop_sequence", nullptr}, {"usage", message_usage(prompt_tokens, 0, 0)}};
    send_named("message_start", {{"message", message_}});
  }

  void add(const ReplyPiece& piece) override {
    if (piece.kind == ReplyPiece::Kind::kCall) {
      open_block(
          {{"type", "tool_use"}, {"id", new_call_id("toolu_")}, {"name", piece.call.name}, {"input", Json::object()}});
      block_["input"] = parse_json(piece.call.arguments);
      send_delta("input_json_delta", "partial_json", piece.call.arguments);
      return close_block();
    }
    const std::string type = piece.kind == ReplyPiece::Kind::kText ? "text" : "thinking";
    if (block_.is_null() || block_["type"] != type) {
      Json block = {{"type", type}, {type, ""}};
      if (type == "thinking") block["signature"] = "";
      open_block(std::move(block));
    }
    append_text(block_[type], piece.text);
    send_delta(type + "_delta", type, piece.text);
  }

  Json end(Ending ending, const Reply& reply, size_t prompt_tokens) override {
    close_block();
    const bool has_sequence = ending == Ending::kStop && !reply.stop_string.empty();
    const Json delta = {{"stop_reason", stop_reason_for(ending, reply)},
                        {"stop_sequence", has_sequence ? Json(reply.stop_string) : Json()}};
    message_.update(delta);
    message_["usage"] = message_usage(prompt_tokens, reply.reused_tokens, reply.generated_tokens);
    send_named("message_delta", {{"delta", delta}, {"usage", message_["usage"]}});
    send_named("message_stop", Json::object());
    return message_;
  }

  void break_off(const HttpError& error) override { send_named("error", anthropic_error(error)); }

 private:
  void open_block(Json block) {
    close_block();
    block_ = std::move(block);
    send_named("content_block_start", {{"index", message_["content"].size()}, {"content_block", block_}});
  }

  void send_delta(const std::string& type, const std::string& key, const std::string& text) {
    send_named("content_block_delta",
               {{"index", message_["content"].size()}, {"delta", {{"type", type}, {key, text}}}});
  }

  void close_block() {
    if (block_.is_null()) return;
    send_named("content_block_stop", {{"index", message_["content"].size()}});
    message_["content"].push_back(std::exchange(block_, nullptr));
  }

  Json message_;
  Json block_;  // that is open, or null
};

const char* anthropic_error_type(int status) {
  switch (status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
    case 404:
      return "not_found_error";
    case 413:
      return "request_too_large";
    case 503:
      return "overloaded_error";
    default:
      return status < 500 ? "invalid_request_error" : "api_error";
  }
}

}  // namespace

Request read_messages_request(const Fields& body, const ServedModel& model) {
  Request request = read_common_fields(body, model, "max_tokens");
  read_output_format(body, "output_format", request);
  if (const auto config = body.object("output_config")) read_output_format(*config, "format", request);
  if (const auto thinking = body.object("thinking")) request.thinks = thinking->required_text("type") != "disabled";
  if (const auto choice = body.object("tool_choice")) request.tool_choice = read_anthropic_choice(*choice);

  Json tools = Json::array();
  for (const Fields& tool : body.objects("tools")) {
    if (tool.text("type").value_or("custom") == "custom")
      tools.push_back(tool_definition(tool, "input_schema", request));
  }
  Json messages = Json::array();
  for (const Fields& turn : body.objects("messages")) add_turn(turn, {model, request}, messages);
  if (messages.size() > 1 && messages.back()["role"] == "assistant" && !messages.back().contains("tool_calls")) {
    request.prefill = messages.back()["content"].get<std::string>();
    messages.erase(messages.size() - 1);
  }
  if (const std::string system = read_system(body); !system.empty() && !messages.empty()) {
    messages.insert(messages.begin(), Json{{"role", "system"}, {"content", system}});
  }
  request.chat = make_chat(messages, std::move(tools), body, model);
  // This API thinks only if asked to, and its clients take the first block for the text.
  const std::shared_ptr<const Json>& kwargs = request.chat->template_kwargs;
  if (!request.thinks && !(kwargs && kwargs->contains("enable_thinking"))) request.thinks = false;
  return request;
}

std::unique_ptr<Writer> make_messages_writer(const Request& request, const Fields& /*body*/, const ServedModel& model) {
  return std::make_unique<MessagesWriter>(request, model);
}

Json anthropic_error(const HttpError& error) {
  return {{"type", "error"}, {"error", {{"type", anthropic_error_type(error.status)}, {"message", error.what()}}}};
}

}  // namespace tovrin::server
