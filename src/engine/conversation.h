#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/generation.h"
#include "text/chat/chat_template.h"

namespace tovrin {

// Sets `shared_tokens` and `tokens_before_question` of the prompt that `request` gave.
void mark_return_points(Prompt& prompt, ChatRequest request, const ChatTemplate& chat_template,
                        const Tokenizer& tokenizer);

// The turns of a chat, and the prompt that they make. It holds no model: `generate` finds what a session can reuse.
class Conversation {
 public:
  struct Fitted {
    Prompt prompt;
    size_t dropped_turns = 0;
  };

  // `opening` holds what every prompt starts with and never loses: the system message, tools and template switches.
  Conversation(const TextAssets& assets, ChatRequest opening);

  // The prompt for `question` alone, whatever has been said.
  Prompt single_prompt(std::string question, const Images& images = {}) const;
  PromptText single_text(std::string question) const;

  // Starts a turn, in place of the last one if that was never answered. Images come before their question.
  void ask(std::string question, Images images = {});
  void answer(std::string reply);

  // Takes back the last answer, so that its question is open again. False if nothing has been asked.
  bool retract_answer();

  // Questions count back from the last, which is 1.
  size_t questions() const { return turns_.size(); }
  const std::string& question(size_t back) const { return turns_.at(turns_.size() - back).question; }
  const Images& images(size_t back) const { return turns_.at(turns_.size() - back).images; }

  // Forgets that question and everything after it.
  void retract_question(size_t back);
  void clear() { turns_.clear(); }

  // The prompt for the open question. Where that would leave too little of the context for a reply of up to
  // `max_tokens`, the oldest turns are dropped for good. A question that cannot fit is an Error, and drops nothing.
  Fitted fit(size_t context, size_t max_tokens);

 private:
  struct Turn {
    std::string question;
    Images images;
    std::optional<std::string> answer;
  };

  ChatRequest request_for(std::span<const Turn> turns) const;
  Prompt encode(std::span<const Turn> turns) const;

  std::shared_ptr<const Tokenizer> tokenizer_;
  ChatTemplate template_;
  ChatRequest opening_;
  std::vector<Turn> turns_;
};

}  // namespace tovrin
