#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/json.h"

namespace tovrin {

struct ChatMessage {
  std::string role;
  std::string content;
  // The whole OpenAI message, when it came from JSON: tool calls, reasoning, content parts. Templates then see this
  // object, and `content` is only a copy of its text.
  std::shared_ptr<const Json> original = nullptr;
};

struct ChatRequest {
  std::vector<ChatMessage> messages;
  std::shared_ptr<const Json> tools = nullptr;            // an array, or no tools
  std::shared_ptr<const Json> template_kwargs = nullptr;  // an object of further variables for the template
  bool add_generation_prompt = true;

  // Adds a variable such as "enable_thinking" to `template_kwargs`, leaving copies of this request as they are.
  void set_switch(const std::string& name, bool on);
};

// Reads `messages`, `tools`, `chat_template_kwargs` and `add_generation_prompt` from an OpenAI chat request, and
// ignores its other keys. Tool-call arguments given as a JSON string become the object that templates expect.
ChatRequest parse_chat_request(const Json& request);

}  // namespace tovrin
