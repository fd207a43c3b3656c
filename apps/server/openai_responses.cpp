// OpenAI's /v1/responses. Nothing is stored, so a client sends the whole conversation each time.
#include <algorithm>

#include "server/writer.h"
#include "serving/content.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::server {
namespace {

// Reasoning, text and calls are separate items here, and one message to a template.
Json& open_assistant_message(Json& messages) {
  if (messages.empty() || messages.back()["role"] != "assistant") {
    messages.push_back({{"role", "assistant"}, {"content", ""}});
  }
  return messages.back();
}

void add_input_item(const Fields& item, const ServedModel& model, Request& request, Json& messages) {
  const std::string type = item.text("type").value_or("message");
  if (type == "message" && item.required_text("role") == "assistant") {
    auto& content = open_assistant_message(messages)["content"].get_ref<std::string&>();
    content += (content.empty() ? "" : "\n") + read_text_parts(item, "content");
  } else if (type == "message") {
    messages.push_back({{"role", item.required_text("role")}, {"content", read_content(item, model, request)}});
  } else if (type == "reasoning") {
    const std::string text = read_text_parts(item, item.find("content") != nullptr ? "content" : "summary");
    if (!text.empty()) open_assistant_message(messages)["reasoning_content"] = text;
  } else if (type == "function_call") {
    open_assistant_message(messages)["tool_calls"].push_back(
        tool_call_entry(item.required_text("call_id"), item.required_text("name"), item.required_text("arguments")));
  } else if (type == "function_call_output") {
    messages.push_back({{"role", "tool"},
                        {"tool_call_id", item.required_text("call_id")},
                        {"content", read_tool_result(item, "output")}});
  } else {
    item.refuse("type", fmt::format("items of type {} are not supported", in_quotes(type)));
  }
}

class ResponsesWriter final : public Writer {
 public:
  ResponsesWriter(const Request& request, const Fields& body, const ServedModel& model) : Writer(request, model) {
    response_ = {{"id", random_id("resp_")}, {"object", "response"},
                 {"created_at", created_},   {"model", model.name},
                 {"status", "in_progress"},  {"output", Json::array()},
                 {"error", nullptr},         {"incomplete_details", nullptr},
                 {"usage", nullptr},         {"parallel_tool_calls", true},
                 {"tool_choice", "auto"},    {"tools", Json::array()}};
    for (const char* key : {"instructions", "max_output_tokens", "metadata", "parallel_tool_calls", "temperature",
                            "tool_choice", "tools", "top_p"}) {
      if (const Json* value = body.find(key)) response_[key] = *value;
    }
  }

  void begin(size_t /*prompt_tokens*/) override {
    send_event("created", {{"response", response_}});
    send_event("in_progress", {{"response", response_}});
  }

  void add(const ReplyPiece& piece) override {
    if (piece.kind == ReplyPiece::Kind::kCall) return add_call(piece.call);
    const bool is_text = piece.kind == ReplyPiece::Kind::kText;
    if (part_.is_null() || is_text != (part_["type"] == "output_text")) open_part(is_text);
    append_text(part_["text"], piece.text);
    send_text_event("delta", "delta", piece.text);
  }

  Json end(Ending ending, const Reply& reply, size_t prompt_tokens) override {
    const bool is_whole = ending == Ending::kStop || ending == Ending::kCalls;
    const char* const status = is_whole ? "completed" : "incomplete";
    close_item(status);
    response_["status"] = status;
    if (!is_whole) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    response_["usage"] = {
        {"input_tokens", prompt_tokens},
        {"input_tokens_details", {{"cached_tokens", reply.reused_tokens}, {"cache_write_tokens", 0}}},
        {"output_tokens", reply.generated_tokens},
        {"output_tokens_details", {{"reasoning_tokens", std::min(reasoning_tokens_, reply.generated_tokens)}}},
        {"total_tokens", prompt_tokens + reply.generated_tokens}};
    send_event(status, {{"response", response_}});
    return response_;
  }

  void break_off(const HttpError& error) override {
    response_["status"] = "failed";
    response_["error"] = {{"code", "server_error"}, {"message", error.what()}};
    send_event("failed", {{"response", response_}});
  }

 private:
  void add_call(const ToolCall& call) {
    open_item({{"type", "function_call"},
               {"id", random_id("fc_")},
               {"call_id", new_call_id("call_")},
               {"name", call.name},
               {"arguments", ""}});
    item_["arguments"] = call.arguments;
    send_item_event("function_call_arguments.delta", {{"delta", call.arguments}});
    send_item_event("function_call_arguments.done", {{"name", call.name}, {"arguments", call.arguments}});
    close_item("completed");
  }

  void open_part(bool is_text) {
    if (is_text) {
      open_item({{"type", "message"}, {"id", random_id("msg_")}, {"role", "assistant"}, {"content", Json::array()}});
      part_ = {{"type", "output_text"}, {"text", ""}, {"annotations", Json::array()}};
    } else {
      open_item(
          {{"type", "reasoning"}, {"id", random_id("rs_")}, {"summary", Json::array()}, {"content", Json::array()}});
      part_ = {{"type", "reasoning_text"}, {"text", ""}};
    }
    send_item_event("content_part.added", {{"content_index", 0}, {"part", part_}});
  }

  void open_item(Json item) {
    close_item("completed");
    item_ = std::move(item);
    item_["status"] = "in_progress";
    send_event("output_item.added", {{"output_index", response_["output"].size()}, {"item", item_}});
  }

  void close_item(const char* status) {
    if (item_.is_null()) return;
    if (!part_.is_null()) {
      const auto text = part_["text"].get<std::string>();
      if (item_["type"] == "reasoning") {
        reasoning_tokens_ = model_.assets->tokenizer->encode(text, {.add_bos = false}).size();
      }
      send_text_event("done", "text", text);
      send_item_event("content_part.done", {{"content_index", 0}, {"part", part_}});
      item_["content"].push_back(std::exchange(part_, nullptr));
    }
    item_["status"] = status;
    send_event("output_item.done", {{"output_index", response_["output"].size()}, {"item", item_}});
    response_["output"].push_back(std::exchange(item_, nullptr));
  }

  void send_text_event(std::string_view stage, const char* key, const std::string& text) {
    const auto type = part_["type"].get<std::string>();
    Json fields = {{"content_index", 0}, {key, text}};
    if (type == "output_text") fields["logprobs"] = Json::array();
    send_item_event(fmt::format("{}.{}", type, stage), std::move(fields));
  }

  void send_item_event(std::string_view name, Json fields) {
    fields["item_id"] = item_["id"];
    fields["output_index"] = response_["output"].size();
    send_event(name, std::move(fields));
  }

  void send_event(std::string_view name, Json fields) {
    fields["sequence_number"] = sent_++;
    send_named(fmt::format("response.{}", name), fields);
  }

  Json response_;
  Json item_, part_;  // that are open, or null
  size_t sent_ = 0;
  size_t reasoning_tokens_ = 0;
};

}  // namespace

Request read_responses_request(const Fields& body, const ServedModel& model) {
  Request request = read_common_fields(body, model, "max_output_tokens");
  for (const char* key : {"previous_response_id", "conversation", "prompt"}) {
    if (body.find(key) != nullptr) body.refuse(key, "this server stores nothing. Send the whole conversation as input");
  }
  if (body.flag("background") == true) body.refuse("background", "it is not supported");
  if (body.integer("top_logprobs", 0) > 0 ||
      std::ranges::count(body.texts("include"), "message.output_text.logprobs")) {
    fail("log-probabilities come only from /v1/chat/completions and /v1/completions");
  }
  if (const auto text = body.object("text")) read_output_format(*text, "format", request);
  if (const auto reasoning = body.object("reasoning")) {
    if (const auto effort = reasoning->text("effort")) request.thinks = *effort != "none";
  }
  request.tool_choice = read_tool_choice(body);

  Json tools = Json::array();
  for (const Fields& tool : body.objects("tools")) {
    if (tool.required_text("type") == "function") tools.push_back(tool_definition(tool, "parameters", request));
  }
  Json messages = Json::array();
  if (const auto system = body.text("instructions")) messages.push_back({{"role", "system"}, {"content", *system}});
  if (body.has_text("input")) {
    messages.push_back({{"role", "user"}, {"content", body.required_text("input")}});
  } else {
    for (const Fields& item : body.objects("input")) add_input_item(item, model, request, messages);
  }
  request.chat = make_chat(messages, std::move(tools), body, model);
  return request;
}

std::unique_ptr<Writer> make_responses_writer(const Request& request, const Fields& body, const ServedModel& model) {
  return std::make_unique<ResponsesWriter>(request, body, model);
}

}  // namespace tovrin::server
