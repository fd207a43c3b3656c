// What the three modes of `run` share: one prompt, a file of prompts, and the chat.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/model_flags.h"
#include "cli/speculation.h"
#include "cli/text_input.h"
#include "engine/conversation.h"
#include "engine/session.h"

namespace tovrin::cli {

struct RunFlags {
  ModelFlags model;
  ImageFlags images;
  TemplateFlags chat;
  std::optional<std::string> prompt, file, prompts, system, format;
  bool raw = false;
  bool is_chat = false;
  std::vector<std::string> more_arguments;  // after the model
  bool like_llm_demo = false;               // `prompts` came as the second argument
  std::optional<size_t> max_tokens;         // instead of the model's own limit
  GenerationSettings generation;
  SpeculationFlags speculation;
  std::shared_ptr<const Json> schema;                                  // that replies must match
  std::vector<std::function<void(SamplerSettings&)>> sampler_changes;  // to the model's own settings
};

// Everything but the weights.
struct Prompter {
  TextAssets assets;
  GenerationSettings settings;
  std::optional<Conversation> conversation;  // none with --raw, or if the model's settings turn its template off
  Images images;                             // for the next question

  Prompt prompt_for(const std::string& text) const;
};

class Runner {
 public:
  using Check = std::function<void(const Prompter& prompter, size_t context)>;

  // Loads the weights and the text side at the same time. `check` runs as soon as the text side is there, so that a bad
  // prompt does not wait for the weights.
  Runner(const RunFlags& flags, Console& console, const Check& check);

  Prompter& prompter() { return prompter_; }
  const std::string& model_name() const { return model_name_; }
  ImageStore& image_store() const { return *session_->model().images(); }
  const Plan& plan() const { return session_->model().plan(); }

  // Ctrl-C ends the reply, not the program.
  Reply reply(const Prompt& prompt, bool print_text);

  // Prints the reply as it comes, then why it ended if that needs saying, then the speed.
  Reply reply_and_report(const Prompt& prompt);

 private:
  Console& console_;
  std::string model_name_;
  Prompter prompter_;
  std::optional<Session> session_;
};

// "prompt: 0 reused, 12 processed, 300.0 t/s | reply: 5 tokens, 40.0 t/s", for the sum of so many replies.
std::string speed_line(const Reply& reply, size_t replies = 1);

void chat(const RunFlags& flags, Console& console);
void answer_prompts(const RunFlags& flags, Console& console);

}  // namespace tovrin::cli
