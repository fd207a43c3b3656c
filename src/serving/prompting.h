#pragma once

#include <optional>
#include <string>

#include "serving/request.h"

namespace tovrin {

// A request's prompt, and how to read what the model adds to it.
struct Prompted {
  Prompt prompt;
  std::optional<ReplyParser> parser;  // for a chat. It has read the opening of a forced call
  std::string opening;                // of the reply, which the prompt ends with
  bool is_reasoning = false;          // the prompt has started it
};

// Throws Error. The prompt may be longer than the context.
Prompted make_prompt(const Request& request, const ServedModel& model);

// Null if the reply is free. Throws Error for a schema that cannot be enforced.
std::shared_ptr<const Grammar> make_grammar(const Request& request, const Prompted& prompted, const ServedModel& model);

}  // namespace tovrin
