#pragma once

#include <optional>
#include <string>

#include "server/request.h"

namespace tovrin::server {

// A request's prompt, and how to read what the model adds to it.
struct Prompted {
  Prompt prompt;
  std::optional<ReplyParser> parser;  // for a chat. It has read the opening of a forced call
  bool is_call_forced = false;
};

// Throws Error. The prompt may be longer than the context.
Prompted make_prompt(const Request& request, const ServedModel& model);

}  // namespace tovrin::server
