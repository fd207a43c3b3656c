#include "text/chat/chat_request.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/string_utils.h"
#include "text/chat/roles.h"
#include "text/jinja/text.h"

namespace tovrin {
namespace {

using Kind = Json::value_t;

void require(const Json& value, Kind kind, std::string_view path) {
  if (value.type() != kind) fail("{}: expected a JSON {}, found {}", path, Json(kind).type_name(), value.type_name());
}

// Null if the key is missing or null.
template <typename Object>
auto* find_member(Object& object, const char* key) {
  const auto member = object.find(key);
  return member == object.end() || member->is_null() ? nullptr : &*member;
}

const std::string& string_member(const Json& object, const char* key, std::string_view path) {
  require(object, Kind::object, path);
  const Json* member = find_member(object, key);
  if (member == nullptr) fail("{}: \"{}\" is missing", path, key);
  require(*member, Kind::string, fmt::format("{}.{}", path, key));
  return member->get_ref<const std::string&>();
}

std::string content_text(const Json& content, std::string_view path) {
  if (content.is_string()) return content.get<std::string>();
  if (!content.is_array()) fail("{}: expected a string or an array of parts, found {}", path, content.type_name());
  std::string text;
  for (size_t i = 0; i < content.size(); ++i) {
    const std::string part = fmt::format("{}[{}]", path, i);
    const std::string& type = string_member(content[i], "type", part);
    if (type != "text") fail("{}: only parts of type \"text\" are supported, found \"{}\"", part, jinja::excerpt(type));
    if (i > 0) text += '\n';
    text += string_member(content[i], "text", part);
  }
  return text;
}

void decode_tool_call(Json& call, const std::string& path) {
  require(call, Kind::object, path);
  // transformers also takes the name and arguments in the call itself.
  Json* nested = find_member(call, "function");
  Json& function = nested != nullptr ? *nested : call;
  const std::string function_path = nested != nullptr ? path + ".function" : path;
  string_member(function, "name", function_path);
  Json& arguments = function["arguments"];
  const std::string arguments_path = function_path + ".arguments";
  if (arguments.is_string()) {
    const auto text = arguments.get<std::string>();
    arguments = text.empty() ? Json() : with_subject(arguments_path, [&] { return parse_json(text); });
  }
  if (arguments.is_null()) arguments = Json::object();
  require(arguments, Kind::object, arguments_path);
}

ChatMessage parse_message(const Json& source, const std::string& path) {
  ChatMessage message{string_member(source, "role", path), ""};
  // Most templates would drop such a message without a word.
  if (const std::string lower = to_lower(message.role);
      lower != message.role && known_role_index(lower) < kKnownRoles.size()) {
    fail("{}.role: roles are in lower case; write \"{}\"", path, lower);
  }
  if (const Json* content = find_member(source, "content")) {
    message.content = content_text(*content, path + ".content");
  } else if (message.role != "assistant" && !source.contains("content")) {
    fail("{}: \"content\" is missing", path);
  }
  Json copy = source;
  if (Json* calls = find_member(copy, "tool_calls"); calls != nullptr && *calls != Json::array()) {
    require(*calls, Kind::array, path + ".tool_calls");
    for (size_t i = 0; i < calls->size(); ++i) decode_tool_call((*calls)[i], fmt::format("{}.tool_calls[{}]", path, i));
  } else {
    copy.erase("tool_calls");  // Clients send null or [] for none, and templates ask only whether the key is there.
  }
  message.original = std::make_shared<const Json>(std::move(copy));
  return message;
}

}  // namespace

void ChatRequest::set_switch(const std::string& name, bool on) {
  Json kwargs = template_kwargs ? *template_kwargs : Json::object();
  kwargs[name] = on;
  template_kwargs = std::make_shared<const Json>(std::move(kwargs));
}

ChatRequest parse_chat_request(const Json& request) {
  const Json* messages = request.is_object() ? find_member(request, "messages") : nullptr;
  if (messages == nullptr)
    fail(R"(expected a JSON object such as {{"messages": [{{"role": "user", "content": "Hi"}}]}})");
  require(*messages, Kind::array, "messages");
  if (messages->empty()) fail("messages: expected at least one message");

  ChatRequest result;
  for (size_t i = 0; i < messages->size(); ++i) {
    result.messages.push_back(parse_message((*messages)[i], fmt::format("messages[{}]", i)));
  }
  if (const Json* tools = find_member(request, "tools")) {
    require(*tools, Kind::array, "tools");
    for (size_t i = 0; i < tools->size(); ++i) require((*tools)[i], Kind::object, fmt::format("tools[{}]", i));
    result.tools = std::make_shared<const Json>(*tools);
  }
  if (const Json* kwargs = find_member(request, "chat_template_kwargs")) {
    require(*kwargs, Kind::object, "chat_template_kwargs");
    for (const char* key : {"messages", "tools", "add_generation_prompt"}) {
      if (kwargs->contains(key)) fail("chat_template_kwargs: \"{}\" belongs at the top of the request", key);
    }
    result.template_kwargs = std::make_shared<const Json>(*kwargs);
  }
  if (const Json* flag = find_member(request, "add_generation_prompt")) {
    require(*flag, Kind::boolean, "add_generation_prompt");
    result.add_generation_prompt = flag->get<bool>();
  }
  return result;
}

}  // namespace tovrin
