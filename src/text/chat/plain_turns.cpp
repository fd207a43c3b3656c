#include "text/chat/plain_turns.h"

#include <nlohmann/json.hpp>

#include <utility>

namespace tovrin {

ChatRequest with_plain_turns(ChatRequest request) {
  std::vector<ChatMessage>& turns = request.messages;
  for (ChatMessage& message : std::exchange(turns, {})) {
    if (turns.empty()) {
      turns.push_back(std::move(message));
      continue;
    }
    if (message.role == "system") message = {"user", std::move(message.content)};
    ChatMessage& last = turns.back();
    const bool has_calls = last.original && last.original->contains("tool_calls");
    if (message.role == "user" && (last.role == "user" || last.role == "tool")) {
      last.content += "\n\n" + message.content;
    } else if (message.role == "assistant" && last.role == "assistant" && !has_calls) {
      if (!message.content.empty()) last.content += "\n\n" + message.content;
      last.original = std::move(message.original);
    } else {
      turns.push_back(std::move(message));
    }
  }
  for (ChatMessage& turn : turns) {
    if (!turn.original) continue;
    Json original = *turn.original;
    original["content"] = turn.content;
    turn.original = std::make_shared<const Json>(std::move(original));
  }
  return request;
}

}  // namespace tovrin
