#pragma once

#include <map>
#include <memory>
#include <string>

#include "text/chat/chat_request.h"
#include "text/tokenizer/prompt_text.h"

namespace tovrin {

// A model's chat templates, parsed. Immutable, cheap to copy, and safe to share between threads.
class ChatTemplate {
 public:
  // `sources` holds templates by name, such as "default" and "tool_use"; `special_tokens` holds "bos_token" and its
  // like. Throws Error if there is no template or the default one does not parse.
  ChatTemplate(const std::map<std::string, std::string>& sources,
               const std::map<std::string, std::string>& special_tokens);

  // Renders as transformers' apply_chat_template does. Throws Error if the template refuses the conversation.
  PromptText render(const ChatRequest& request) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace tovrin
