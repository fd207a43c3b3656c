#include "serving/request.h"

#include <algorithm>
#include <charconv>

#include "text/tokenizer/tokenizer.h"

namespace tovrin {
namespace {

void read_sampler_fields(const Fields& body, SamplerSettings& sampler) {
  using Settings = SamplerSettings;
  constexpr auto kNumbers = std::to_array<std::pair<const char*, float Settings::*>>({
      {"temperature", &Settings::temperature},
      {"top_p", &Settings::top_p},
      {"min_p", &Settings::min_p},
      {"typical_p", &Settings::typical_p},
      {"repeat_penalty", &Settings::repeat_penalty},
      {"repetition_penalty", &Settings::repeat_penalty},
      {"presence_penalty", &Settings::presence_penalty},
      {"frequency_penalty", &Settings::frequency_penalty},
  });
  for (const auto& [key, member] : kNumbers) sampler.*member = body.number(key).value_or(sampler.*member);
  if (const auto count = body.integer("top_k", -1)) sampler.top_k = std::max<int64_t>(*count, 0);
  if (const auto count = body.integer("repeat_last_n", -1)) sampler.repeat_last_n = static_cast<size_t>(*count);
  if (const auto seed = body.integer("seed", INT64_MIN)) {
    sampler.seed = *seed == -1 ? std::nullopt : std::optional(static_cast<uint64_t>(*seed));
  }
  validate(sampler);
}

void read_logit_bias(const Fields& biases, const ServedModel& model, GenerationSettings& settings) {
  for (const auto& item : biases.json().items()) {
    const std::string& key = item.key();
    size_t id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc() || end != key.data() + key.size() || id >= model.assets->tokenizer->size()) {
      fail("logit_bias: {} is not the id of a token", in_quotes(key));
    }
    const float bias = biases.number(key.c_str()).value_or(0);
    if (std::abs(bias) > 100) biases.refuse(key.c_str(), "expected a number from -100 to 100");
    settings.logit_bias.emplace_back(static_cast<Token>(id), bias);
  }
}

std::string joined_parts(const Fields& parent, const char* key, bool takes_any) {
  if (parent.has_text(key)) return parent.required_text(key);
  std::string text;
  for (const Fields& part : parent.objects(key)) {
    const std::string type = part.required_text("type");
    const bool is_text = type == "text" || type.ends_with("_text");
    if (!is_text && !takes_any) part.refuse("type", fmt::format("only text is supported, found {}", in_quotes(type)));
    text += text.empty() ? "" : "\n";
    text += is_text ? part.required_text("text")
                    : fmt::format("[content of type {}, which you cannot read]", in_quotes(type));
  }
  return text;
}

// Few templates know the role "developer", and many take only one system message.
Json with_one_system_message(const Json& messages, const ServedModel& model) {
  Json result = Json::array();
  std::optional<std::string> system;
  for (size_t i = 0; i < messages.size(); ++i) {
    const Fields message(messages[i], fmt::format("messages[{}]", i));
    const std::string role = message.required_text("role");
    const bool is_system = role == "system" || role == "developer";
    if (is_system && result.empty()) {
      system = (system ? *std::move(system) + "\n\n" : "") + read_text_parts(message, "content");
      continue;
    }
    result.push_back(message.json());
    if (is_system) result.back()["role"] = "system";
  }
  if (!system && !model.assets->chat.system_message.empty()) system = model.assets->chat.system_message;
  if (system) result.insert(result.begin(), Json{{"role", "system"}, {"content", *system}});
  return result;
}

}  // namespace

Request read_common_fields(const Fields& body, const ServedModel& model, const char* limit_key) {
  Request request{.settings = model.settings, .streams = body.flag("stream").value_or(false)};
  if (const auto options = body.object("stream_options"))
    request.streams_usage = options->flag("include_usage") == true;

  GenerationSettings& settings = request.settings;
  read_sampler_fields(body, settings.sampler);
  if (const auto limit = body.integer(limit_key, -1)) settings.max_tokens = static_cast<size_t>(*limit);
  if (settings.max_tokens == 0) body.refuse(limit_key, "expected at least 1, or -1 for no limit");
  for (const char* key : {"stop", "stop_sequences"}) {
    for (std::string& stop : body.texts(key)) {
      if (!stop.empty()) settings.stop_strings.push_back(std::move(stop));
    }
  }
  if (const auto biases = body.object("logit_bias")) read_logit_bias(*biases, model, settings);
  settings.ignore_end = body.flag("ignore_eos").value_or(false);
  if (settings.ignore_end) settings.stop_loops = false;  // Benchmarks ask for it, to get an exact length.

  for (const char* key : {"n", "best_of"}) {
    if (body.integer(key, 1) > 1) body.refuse(key, "a request gets one reply. Send several, which run together");
  }
  if (!body.text("grammar").value_or("").empty()) body.refuse("grammar", "it is not supported. Send a JSON schema");
  request.schema = body.find("json_schema");
  read_output_format(body, "response_format", request);
  return request;
}

void read_output_format(const Fields& parent, const char* key, Request& request) {
  static const Json any_object = {{"type", "object"}};
  const std::optional<Fields> format = parent.object(key);
  const std::string type = format ? format->text("type").value_or("text") : "text";
  if (!format || type == "text") return;
  if (type != "json_object" && type != "json_schema") {
    format->refuse("type", R"(expected "text", "json_object" or "json_schema")");
  }
  const Fields holder = format->object("json_schema").value_or(*format);
  if (type == "json_schema" && holder.find("schema") == nullptr) holder.refuse("schema", "it is missing");
  request.schema = holder.find("schema") != nullptr ? holder.find("schema") : &any_object;
}

std::string read_text_parts(const Fields& parent, const char* key) { return joined_parts(parent, key, false); }
std::string read_tool_result(const Fields& parent, const char* key) { return joined_parts(parent, key, true); }

ToolChoice read_tool_choice(const Fields& body) {
  ToolChoice choice{.allows_many = body.flag("parallel_tool_calls").value_or(true)};
  if (body.has_text("tool_choice")) {
    const std::string mode = body.required_text("tool_choice");
    if (mode != "auto" && mode != "none" && mode != "required") {
      body.refuse("tool_choice", R"(expected "auto", "none", "required" or a function)");
    }
    if (mode != "auto") choice.mode = mode == "none" ? ToolChoice::Mode::kNone : ToolChoice::Mode::kRequired;
  } else if (const std::optional<Fields> named = body.object("tool_choice")) {
    if (named->required_text("type") != "function") named->refuse("type", R"(only "function" is supported)");
    choice = {ToolChoice::Mode::kRequired, named->object("function").value_or(*named).required_text("name"), false};
  }
  return choice;
}

Json tool_definition(const Fields& tool, const char* schema_key, Request& request) {
  const std::string name = tool.required_text("name");
  if (!is_tool_name(name)) tool.refuse("name", "expected 1 to 128 letters, digits and _-.:/");
  if (tool.flag("strict") == true) request.strict_tools.insert(name);
  const std::optional<Fields> schema = tool.object(schema_key);
  const Json function = {
      {"name", name},
      {"description", tool.text("description").value_or("")},
      {"parameters", schema ? schema->json() : Json{{"type", "object"}, {"properties", Json::object()}}}};
  return {{"type", "function"}, {"function", function}};
}

Json tool_call_entry(const std::string& id, const std::string& name, Json arguments) {
  return {{"id", id}, {"type", "function"}, {"function", {{"name", name}, {"arguments", std::move(arguments)}}}};
}

ChatRequest make_chat(const Json& messages, Json tools, const Fields& body, const ServedModel& model) {
  if (messages.empty()) fail("the request has no messages");
  Json chat = {{"messages", with_one_system_message(messages, model)}};
  if (!tools.empty()) chat["tools"] = std::move(tools);
  if (model.template_kwargs) chat["chat_template_kwargs"] = *model.template_kwargs;
  if (const auto kwargs = body.object("chat_template_kwargs")) chat["chat_template_kwargs"].update(kwargs->json());
  return parse_chat_request(chat);
}

std::vector<Token> read_tokens(const Json& ids, std::string_view path, const ServedModel& model) {
  const size_t size = model.assets->tokenizer->size();
  const auto is_id = [&](const Json& id) { return id.is_number_unsigned() && id.get<uint64_t>() < size; };
  if (!ids.is_array() || !std::all_of(ids.begin(), ids.end(), is_id)) {
    fail("{}: expected an array of token ids from 0 to {}", path, size - 1);
  }
  return ids.get<std::vector<Token>>();
}

}  // namespace tovrin
