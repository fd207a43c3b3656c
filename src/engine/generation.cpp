#include "engine/generation.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>

#include "base/error.h"

namespace tovrin {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLeastSnapshotDistance = 128;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// The last token of a reply is never fed to the model, so it needs no position.
size_t token_budget(const Prompt& prompt, size_t max_tokens, size_t context) {
  check_prompt(prompt, context);
  return std::min(max_tokens, context - prompt.tokens.size() + 1);
}

// Feeds the rest of the prompt, with snapshots where later prompts may part from it. Earlier turns of a chat that are
// fed again may be edited too, so they get snapshots whose distances from the question double.
std::span<const float> feed_prompt(Session& session, const Prompt& prompt, const Progress& progress) {
  const size_t reused = session.tokens().size();
  const size_t history = std::max(prompt.tokens_before_question, reused) - reused;
  for (size_t distance = std::bit_floor(history * 2 / 3); distance >= kLeastSnapshotDistance; distance /= 2) {
    session.snapshot(history - distance);
  }
  for (const size_t fork : {prompt.tokens_before_question, prompt.shared_tokens}) {
    const size_t position = std::min(fork, prompt.tokens.size() - 1);
    if (position >= reused) session.snapshot(position - reused);
  }
  return session.feed(std::span(prompt.tokens).subspan(reused), progress);
}

}  // namespace

void check_prompt(const Prompt& prompt, size_t context) {
  if (prompt.tokens.empty()) fail("the prompt has no tokens. Give the model some text to go on");
  if (prompt.tokens.size() > context) {
    fail("the prompt has {} tokens, but the context holds {}. Shorten the prompt, or raise the context with -c",
         prompt.tokens.size(), context);
  }
}

std::string_view finish_reason_name(FinishReason reason) {
  constexpr std::array<std::string_view, 4> kNames = {"stop", "length", "loop", "cancelled"};
  return kNames.at(static_cast<size_t>(reason));
}

Generation::Generation(const TextAssets& assets, const Prompt& prompt, const GenerationSettings& settings,
                       size_t vocabulary_size, size_t context)
    : stop_tokens_(assets.stop_tokens),
      budget_(token_budget(prompt, settings.max_tokens, context)),
      sampler_(settings.sampler, vocabulary_size, prompt.tokens),
      decoder_(*assets.tokenizer, !prompt.continues_text),
      stop_strings_(settings.stop_strings) {
  if (settings.stop_loops) loop_detector_.emplace();
}

Generation::Step Generation::advance(std::span<const float> logits) {
  TOVRIN_ASSERT(!finish_reason_);
  if (budget_ == 0) return {finish(FinishReason::kLength)};
  const Token token = sampler_.sample(logits);
  ++generated_tokens_;
  if (std::ranges::count(stop_tokens_, token) > 0) return {finish(FinishReason::kStop)};

  const std::string text = stop_strings_.push(decoder_.push(token));
  if (stop_strings_.stopped()) return {text + finish(FinishReason::kStop)};
  if (loop_detector_ && loop_detector_->push(token)) return {text + finish(FinishReason::kLoop)};
  if (generated_tokens_ == budget_) return {text + finish(FinishReason::kLength)};
  return {text, token};
}

std::string Generation::finish(FinishReason reason) {
  finish_reason_ = reason;
  const std::string text = stop_strings_.push(decoder_.flush());
  return text + stop_strings_.flush();
}

Reply generate(Session& session, const TextAssets& assets, const Prompt& prompt, const GenerationSettings& settings,
               const TextSink& sink, const Progress& progress) {
  const Model& model = session.model();
  Generation generation(assets, prompt, settings, model.vocabulary_size(), model.plan().limits.context);
  Reply reply;
  reply.reused_tokens = session.reuse_prefix(prompt.tokens);
  try {
    const Clock::time_point start = Clock::now();
    std::span<const float> logits = feed_prompt(session, prompt, progress);
    reply.prompt_seconds = seconds_since(start);

    const Clock::time_point first_token = Clock::now();
    while (true) {
      const Generation::Step step = generation.advance(logits);
      reply.generation_seconds = seconds_since(first_token);
      reply.text += step.text;
      if (sink) sink(step.text);
      if (!step.next) break;
      logits = session.feed({&*step.next, 1});
    }
  } catch (const Cancelled&) {
    generation.finish(FinishReason::kCancelled);  // What was held back is dropped: the reply is what its reader saw.
  }
  reply.finish_reason = *generation.finish_reason();
  reply.processed_tokens = std::min(session.tokens().size(), prompt.tokens.size()) - reply.reused_tokens;
  reply.generated_tokens = generation.generated_tokens();
  return reply;
}

}  // namespace tovrin
