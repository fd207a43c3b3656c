// What a request asks for, whichever API it came through.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "serving/fields.h"
#include "serving/served_model.h"
#include "text/chat/reply_parser.h"

namespace tovrin {

struct ToolChoice {
  enum class Mode { kAuto, kNone, kRequired };

  Mode mode = Mode::kAuto;
  std::string name;  // of the tool that is required; empty for any
  bool allows_many = true;
};

struct Request {
  std::optional<ChatRequest> chat;
  std::vector<Token> tokens;  // to continue, if there is no chat
  std::string prefill;        // the start of a chat's reply, to go on from
  Images images;              // that the chat's messages have marks for
  std::optional<bool> thinks;
  ToolChoice tool_choice;
  std::set<std::string> strict_tools;  // whose calls must match their schemas
  const Json* schema = nullptr;        // that the answer must match. It lies in the request's body
  GenerationSettings settings;
  bool streams = false;
  bool streams_usage = false;
};

// OpenAI's shapes. These throw Error, naming the field.
Request read_chat_request(const Fields& body, const ServedModel& model);
Request read_completion_request(const Fields& body, const ServedModel& model);

// The rest is what every API's reader shares.

// Reads `stream` and the sampler's fields, which every API takes. `limit_key` holds the most tokens in the reply.
Request read_common_fields(const Fields& body, const ServedModel& model, const char* limit_key);

// Reads a format of the type text, json_object or json_schema, in any API's shape.
void read_output_format(const Fields& parent, const char* key, Request& request);

// A string, or the text of an array of parts. Any other part is refused.
std::string read_text_parts(const Fields& parent, const char* key);

// The same, but other parts leave a note for the model. A refusal would end an agent's whole conversation.
std::string read_tool_result(const Fields& parent, const char* key);

// OpenAI's `tool_choice` and `parallel_tool_calls`.
ToolChoice read_tool_choice(const Fields& body);

// OpenAI's shapes, which templates expect. A strict tool is noted in `request`.
Json tool_definition(const Fields& tool, const char* schema_key, Request& request);
Json tool_call_entry(const std::string& id, const std::string& name, Json arguments);

// From messages and tools in those shapes, and the body's `chat_template_kwargs`.
ChatRequest make_chat(const Json& messages, Json tools, const Fields& body, const ServedModel& model);

std::vector<Token> read_tokens(const Json& ids, std::string_view path, const ServedModel& model);

}  // namespace tovrin
