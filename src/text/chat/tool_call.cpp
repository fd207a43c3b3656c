#include "text/chat/tool_call.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"

namespace tovrin {
namespace {

std::optional<Json> json_if_valid(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Null if `object` is null, is no object or lacks the key.
const Json* child(const Json* object, const std::string& key) {
  if (object == nullptr) return nullptr;
  const auto found = object->find(key);
  return found == object->end() ? nullptr : &*found;
}

std::optional<ToolCall> checked_call(std::string_view name, const Json& arguments) {
  if (!is_tool_name(name) || !arguments.is_object()) return std::nullopt;
  return ToolCall{std::string(name), arguments.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

// Follows a reference to one of the definitions of `root`, as pydantic writes them, but none from there.
bool allows_type(const Json* root, const Json* schema, const Json& type) {
  if (const Json* uri = child(schema, "$ref"); uri != nullptr && uri->is_string()) {
    const auto& path = uri->get_ref<const std::string&>();
    const Json* definitions = child(root, path.starts_with("#/$defs/") ? "$defs" : "definitions");
    const Json* target = child(definitions, path.substr(path.rfind('/') + 1));
    return allows_type(nullptr, target, type);
  }
  if (const Json* constant = child(schema, "const")) return type == constant->type_name();
  const auto has_type = [&](const Json& value) { return type == value.type_name(); };
  const Json* values = child(schema, "enum");
  if (values != nullptr && std::none_of(values->begin(), values->end(), has_type)) return false;
  if (const Json* stated = child(schema, "type")) {
    return *stated == type || std::find(stated->begin(), stated->end(), type) != stated->end();
  }
  for (const char* key : {"anyOf", "oneOf"}) {
    const Json* options = child(schema, key);
    const auto allows = [&](const Json& option) { return allows_type(root, &option, type); };
    if (options != nullptr && std::any_of(options->begin(), options->end(), allows)) return true;
  }
  return values != nullptr;
}

// Templates print scalars as Python does, so models write True and None too.
Json typed_value(std::string_view text, const Json* root, const Json* schema) {
  const std::string_view word = without_trailing_spaces(without_leading_spaces(text));
  const bool is_null = word == "null" || word == "None";
  if (allows_type(root, schema, "string") && !(is_null && allows_type(root, schema, "null"))) return text;
  if (is_null) return nullptr;
  if (word == "True" || word == "False") return word == "True";
  return json_if_valid(word).value_or(Json(text));
}

// Takes `start`, a name and ">" from the front of `text`.
std::optional<std::string> take_tag(std::string_view& text, std::string_view start) {
  text = without_leading_spaces(text);
  const size_t end = text.find('>');
  if (!text.starts_with(start) || end == std::string_view::npos) return std::nullopt;
  std::string name(text.substr(start.size(), end - start.size()));
  text.remove_prefix(end + 1);
  return name;
}

// A value may hold the closing tag itself, so only one that the next parameter or the call's end follows counts.
std::optional<std::string_view> take_value(std::string_view& text) {
  constexpr std::string_view kEnd = "</parameter>";
  for (size_t end = text.find(kEnd); end != std::string_view::npos; end = text.find(kEnd, end + 1)) {
    const std::string_view rest = without_leading_spaces(text.substr(end + kEnd.size()));
    if (!rest.starts_with("<parameter=") && rest != "</function>") continue;
    std::string_view value = text.substr(0, end);
    if (value.starts_with('\n')) value.remove_prefix(1);
    if (value.ends_with('\n')) value.remove_suffix(1);
    text = rest;
    return value;
  }
  return std::nullopt;
}

// Whether it runs on into another of the tool's parameters, or into the next call.
bool has_lost_its_end(std::string_view value, const Json* schemas) {
  constexpr std::string_view kNext = "\n<parameter=";
  for (size_t at = value.find(kNext); at != std::string_view::npos; at = value.find(kNext, at + 1)) {
    std::string_view tag = value.substr(at, 256);
    const std::optional<std::string> name = take_tag(tag, kNext.substr(1));
    if (name && child(schemas, *name) != nullptr) return true;
  }
  return value.find("\n</function>\n</tool_call>") != std::string_view::npos;
}

}  // namespace

bool is_text_parameter(const Json& parameters, const std::string& name) {
  return allows_type(&parameters, child(child(&parameters, "properties"), name), "string");
}

std::string_view without_leading_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kReplySpaces), text.size()));
}

std::string_view without_trailing_spaces(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kReplySpaces) + 1);
}

bool is_tool_name(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/";
  return !name.empty() && name.size() <= 128 && name.find_first_not_of(kAllowed) == std::string_view::npos;
}

const Json* find_tool(const Json& tools, std::string_view name) {
  const Json wanted = name;
  for (const Json& tool : tools) {
    const Json* function = child(&tool, "function");
    if (const Json* found = child(function, "name"); found != nullptr && *found == wanted) return function;
  }
  return nullptr;
}

std::optional<ToolCall> read_json_call(std::string_view text) {
  const Json call = json_if_valid(text).value_or(Json());
  const Json* name = child(&call, "name");
  if (name == nullptr || !name->is_string()) return std::nullopt;
  const auto& name_text = name->get_ref<const std::string&>();
  const Json* arguments = child(&call, call.contains("arguments") ? "arguments" : "parameters");
  if (arguments == nullptr) return call.size() == 1 ? checked_call(name_text, Json::object()) : std::nullopt;
  if (arguments->is_string()) return read_named_call(name_text, arguments->get_ref<const std::string&>());
  return checked_call(name_text, *arguments);
}

std::optional<ToolCall> read_named_call(std::string_view name, std::string_view arguments) {
  return checked_call(name, json_if_valid(arguments).value_or(Json()));
}

std::optional<ToolCall> read_gemma_call(std::string_view name, std::string_view arguments) {
  const auto quoted = [](std::string_view text) {
    return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  std::string json;
  std::string open_brackets;
  for (std::string_view rest = arguments; !(rest = without_leading_spaces(rest)).empty();) {
    const bool is_key = open_brackets.ends_with('{') && (json.ends_with('{') || json.ends_with(',')) && rest[0] != '}';
    if (rest.starts_with(kGemmaQuote)) {
      const size_t end = rest.find(kGemmaQuote, kGemmaQuote.size());
      if (end == std::string_view::npos) return std::nullopt;
      json += quoted(rest.substr(kGemmaQuote.size(), end - kGemmaQuote.size()));
      rest.remove_prefix(end + kGemmaQuote.size());
      continue;
    }
    const std::string_view word = rest.substr(0, std::max<size_t>(1, rest.find_first_of(is_key ? ":" : "{}[],:")));
    const std::string_view trimmed = without_trailing_spaces(word);
    // The template prints null as Python does.
    json += is_key && !trimmed.starts_with('"') ? quoted(trimmed) : trimmed == "None" ? "null" : std::string(word);
    if (word == "{" || word == "[") open_brackets += word;
    if ((word == "}" || word == "]") && !open_brackets.empty()) open_brackets.pop_back();
    rest.remove_prefix(word.size());
  }
  return read_named_call(name, json);
}

std::optional<ToolCall> read_xml_call(std::string_view text, const Json& tools) {
  const std::optional<std::string> name = take_tag(text, "<function=");
  if (!name) return std::nullopt;
  const Json* root = child(find_tool(tools, *name), "parameters");
  const Json* schemas = child(root, "properties");
  Json arguments = Json::object();
  while (const std::optional<std::string> key = take_tag(text, "<parameter=")) {
    const std::optional<std::string_view> value = take_value(text);
    if (!value || has_lost_its_end(*value, schemas) || arguments.size() == kMaxJsonKeys) return std::nullopt;
    arguments[*key] = typed_value(*value, root, child(schemas, *key));
  }
  // Read again, since the values are now one level deeper than was checked.
  const std::optional<ToolCall> call = text == "</function>" ? checked_call(*name, arguments) : std::nullopt;
  return call ? read_named_call(call->name, call->arguments) : std::nullopt;
}

}  // namespace tovrin
