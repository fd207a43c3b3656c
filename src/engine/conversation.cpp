#include "engine/conversation.h"

#include <algorithm>

#include "base/error.h"
#include "engine/image_prompt.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin {
namespace {

constexpr size_t kMaxReplyReserve = 4096;

}  // namespace

void mark_return_points(Prompt& prompt, ChatRequest request, const ChatTemplate& chat_template,
                        const Tokenizer& tokenizer) {
  const auto common_tokens = [&] {
    return common_prefix(prompt.tokens, encode_prompt(chat_template.render(request), tokenizer, prompt.images).tokens);
  };
  // Templates rewrite earlier replies, and the generation prompt with them. What comes before it stays.
  request.add_generation_prompt = false;
  prompt.shared_tokens = common_tokens();
  if (request.messages.empty() || request.messages.back().role != "user") return;

  // Only the template knows where it puts the question, so ask it another. The last token that the two have in common
  // is left out: a third question might merge with it.
  request.messages.back().original = nullptr;
  std::string& question = request.messages.back().content;
  size_t start = 0;  // of its text, after any images
  for (const std::shared_ptr<Image>& image : prompt.images) {
    if (question.find(mark_of(*image), start) == start) start += mark_of(*image).size();
  }
  question.insert(start, question.find('?', start) == question.find_first_not_of(" \t\n", start) ? "! " : "? ");
  request.add_generation_prompt = true;
  prompt.tokens_before_question = std::max<size_t>(common_tokens(), 1) - 1;
}

Conversation::Conversation(const TextAssets& assets, ChatRequest opening)
    : tokenizer_(assets.tokenizer),
      template_(assets.chat_templates, assets.special_tokens),
      opening_(std::move(opening)) {}

Prompt Conversation::single_prompt(std::string question, const Images& images) const {
  const Turn turn{std::move(question), images};
  return encode({&turn, 1});
}

PromptText Conversation::single_text(std::string question) const {
  const Turn turn{std::move(question)};
  return template_.render(request_for({&turn, 1}));
}

void Conversation::ask(std::string question, Images images) {
  if (!turns_.empty() && !turns_.back().answer) turns_.pop_back();
  turns_.push_back({std::move(question), std::move(images)});
}

void Conversation::answer(std::string reply) {
  TOVRIN_ASSERT(!turns_.empty());
  turns_.back().answer = std::move(reply);
}

bool Conversation::retract_answer() {
  if (turns_.empty()) return false;
  turns_.back().answer.reset();
  return true;
}

void Conversation::retract_question(size_t back) {
  TOVRIN_ASSERT(back <= turns_.size());
  turns_.resize(turns_.size() - back);
}

Conversation::Fitted Conversation::fit(size_t context, size_t max_tokens) {
  TOVRIN_ASSERT(!turns_.empty() && !turns_.back().answer);
  const size_t reserve = std::min({max_tokens, context / 4, kMaxReplyReserve});
  Fitted fitted{encode(turns_)};
  if (fitted.prompt.tokens.size() > context - reserve) {
    // Dropping a turn means running all the others again, so free enough that the next few turns need not.
    const size_t goal = context - reserve - context / 4;
    const auto too_long_from = [&](const Turn& first) {
      return encode({&first, &turns_.back() + 1}).tokens.size() > goal;
    };
    const auto first_kept = std::partition_point(turns_.begin(), turns_.end() - 1, too_long_from);
    fitted = {encode({first_kept, turns_.end()}), static_cast<size_t>(first_kept - turns_.begin())};
    check_prompt(fitted.prompt, context);
    turns_.erase(turns_.begin(), first_kept);
  }
  mark_return_points(fitted.prompt, request_for(turns_), template_, *tokenizer_);
  return fitted;
}

ChatRequest Conversation::request_for(std::span<const Turn> turns) const {
  ChatRequest request = opening_;
  request.add_generation_prompt = true;
  for (const Turn& turn : turns) {
    std::string marks;
    for (const std::shared_ptr<Image>& image : turn.images) marks += mark_of(*image);
    request.messages.push_back({"user", marks + turn.question});
    if (turn.answer) request.messages.push_back({"assistant", *turn.answer});
  }
  return request;
}

Prompt Conversation::encode(std::span<const Turn> turns) const {
  Images images;
  for (const Turn& turn : turns) images.insert(images.end(), turn.images.begin(), turn.images.end());
  return encode_prompt(template_.render(request_for(turns)), *tokenizer_, images);
}

}  // namespace tovrin
