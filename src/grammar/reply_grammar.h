// The grammar of a whole reply: its reasoning, its answer and its calls.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "text/chat/reply_format.h"

namespace tovrin::grammar {

struct Tool {
  std::string name;
  const Json* parameters = nullptr;  // a schema
  // Refuses a schema that cannot be enforced. Otherwise the arguments may then be any object.
  bool is_strict = false;
};

struct ReplyRules {
  enum class Reasoning { kNone, kAllowed, kStarted };

  ReplyFormat format;
  Reasoning reasoning = Reasoning::kNone;
  const Json* schema = nullptr;  // of the answer. Without one it is any text
  std::vector<Tool> tools;       // that may be called instead
  bool must_call = false;
  bool allows_many_calls = true;
};

// In XGrammar's EBNF. Throws Error, with the keyword and its place, for a schema that cannot be enforced.
std::string reply_grammar(const ReplyRules& reply);

}  // namespace tovrin::grammar
