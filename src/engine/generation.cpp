#include "engine/generation.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <ranges>
#include <utility>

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

// Penalties and guesses know nothing of images.
std::vector<Token> text_of(const Prompt& prompt) {
  std::vector<Token> text = prompt.tokens;
  if (!prompt.images.empty()) std::erase_if(text, is_image);
  return text;
}

ScoredToken score(std::span<const float> logits, Token token, size_t alternatives) {
  const float best = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - best);
  const auto logprob = [&](Token id) {
    return static_cast<float>(logits[static_cast<size_t>(id)] - best - std::log(sum));
  };

  ScoredToken scored{token, logprob(token)};
  std::vector<Token> likeliest(std::min(alternatives, logits.size()));
  std::ranges::partial_sort_copy(
      std::views::iota(Token{0}, static_cast<Token>(logits.size())), likeliest, [&](Token a, Token b) {
        return std::pair(logits[static_cast<size_t>(a)], b) > std::pair(logits[static_cast<size_t>(b)], a);
      });
  for (const Token id : likeliest) scored.alternatives.emplace_back(id, logprob(id));
  return scored;
}

std::vector<std::pair<Token, float>> checked_bias(const GenerationSettings& settings,
                                                  std::span<const Token> stop_tokens, size_t vocabulary_size) {
  constexpr float kNever = -1e30F;
  const auto is_token = [&](Token token) { return token >= 0 && static_cast<size_t>(token) < vocabulary_size; };
  std::vector<std::pair<Token, float>> biases;
  for (const auto& [token, bias] : settings.logit_bias) {
    if (!is_token(token)) fail("the logit bias names the token {}, but the vocabulary has {}", token, vocabulary_size);
    if (std::isnan(bias)) fail("the logit bias of token {} is not a number", token);
    biases.emplace_back(token, std::clamp(bias, kNever, -kNever));
  }
  for (const Token token : stop_tokens) {
    if (settings.ignore_end && is_token(token)) biases.emplace_back(token, kNever);
  }
  return biases;
}

}  // namespace

// Earlier turns of a chat that are fed again may be edited too, so they get snapshots whose distances from the question
// double.
void plan_snapshots(Session& session, const Prompt& prompt) {
  const size_t reused = session.tokens().size();
  const size_t history = std::max(prompt.tokens_before_question, reused) - reused;
  for (size_t distance = std::bit_floor(history * 2 / 3); distance >= kLeastSnapshotDistance; distance /= 2) {
    session.snapshot(history - distance);
  }
  for (const size_t fork : {prompt.tokens_before_question, prompt.shared_tokens}) {
    const size_t position = std::min(fork, prompt.tokens.size() - 1);
    if (position >= reused) session.snapshot(position - reused);
  }
}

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
    : Generation(assets, prompt, settings, vocabulary_size, context, text_of(prompt)) {}

Generation::Generation(const TextAssets& assets, const Prompt& prompt, const GenerationSettings& settings,
                       size_t vocabulary_size, size_t context, std::span<const Token> text)
    : stop_tokens_(assets.stop_tokens),
      budget_(token_budget(prompt, settings.max_tokens, context)),
      sampler_(settings.sampler, vocabulary_size, text),
      decoder_(*assets.tokenizer, !prompt.continues_text),
      stop_strings_(settings.stop_strings),
      vocabulary_size_(vocabulary_size),
      alternatives_(settings.alternatives),
      bias_(checked_bias(settings, stop_tokens_, vocabulary_size)),
      fed_(1) {
  if (alternatives_ > kMaxAlternatives)
    fail("a token can have {} alternatives at most, not {}", kMaxAlternatives, *alternatives_);
  if (settings.speculate) speculator_.emplace(text);
  if (settings.speculate && settings.drafter) draft_ = std::make_unique<Draft>(settings.drafter, text.size());
  if (settings.grammar) constraint_ = std::make_unique<Constraint>(settings.grammar);
  if (settings.stop_loops) loop_detector_.emplace();
}

Generation::Step Generation::advance(std::span<const float> logits) {
  TOVRIN_ASSERT(!finish_reason_);
  if (budget_ == 0) return {finish(FinishReason::kLength)};
  if (!bias_.empty()) {
    biased_.assign(logits.begin(), logits.end());
    for (const auto& [token, bias] : bias_) biased_[static_cast<size_t>(token)] += bias;
    logits = biased_;
  }
  const Token token = fed_[0] = sampler_.sample(logits, constraint_ ? constraint_->allowed() : TokenMask());
  ++generated_tokens_;
  if (speculator_) speculator_->push(token);
  if (std::ranges::count(stop_tokens_, token) > 0) return {finish(FinishReason::kStop)};

  const std::string text = stop_strings_.push(decoder_.push(token));
  if (stop_strings_.stopped() || (constraint_ && !constraint_->advance(token)))
    return {text + finish(FinishReason::kStop)};
  if (loop_detector_ && loop_detector_->push(token)) return {text + finish(FinishReason::kLoop)};
  if (generated_tokens_ == budget_) return {text + finish(FinishReason::kLength)};
  return {text, token};
}

std::span<const Token> Generation::next_tokens(const StepCosts& costs, StepLoad& load, size_t most) {
  fed_.resize(1);
  const size_t guesses = std::min(most, budget_ - generated_tokens_) - 1;
  if (speculator_) speculator_->guess(costs, load, guesses, fed_);
  if (speculator_ && draft_) draft_->guess(speculator_->tokens(), costs, load, fed_.size() == 1 ? guesses : 0, fed_);
  return fed_;
}

void Generation::prepare() {
  if (constraint_) constraint_->prepare();
}

void Generation::observe(Model& model, size_t first_row) {
  if (draft_ && !finish_reason_) draft_->observe(model, first_row, accepted_rows_);
}

size_t Generation::accept(std::span<const float> rows, Reply& reply) {
  const size_t count = rows.size() / vocabulary_size_;
  size_t used = 0;
  for (bool is_right = true; is_right;) {
    const std::span<const float> logits = rows.subspan(used++ * vocabulary_size_, vocabulary_size_);
    const Step step = advance(logits);
    reply.text += step.text;
    if (alternatives_ && budget_ > 0 && std::ranges::count(stop_tokens_, last_token()) == 0) {
      reply.scores.push_back(score(logits, last_token(), *alternatives_));
    }
    is_right = used < count && step.next == fed_[used];
  }
  reply.drafted_tokens += count - 1;
  reply.accepted_tokens += used - 1;
  reply.generated_tokens = generated_tokens_;
  reply.stop_string = stop_strings_.match();
  return accepted_rows_ = used;
}

std::string Generation::finish(FinishReason reason) {
  finish_reason_ = reason;
  const std::string text = stop_strings_.push(decoder_.flush());
  return text + stop_strings_.flush();
}

Reply generate(Session& session, const TextAssets& assets, const Prompt& prompt, const GenerationSettings& settings,
               const TextSink& sink, const Progress& progress) {
  Model& model = session.model();
  Generation generation(assets, prompt, settings, model.vocabulary_size(), model.plan().limits.context);
  Reply reply;
  reply.reused_tokens = session.reuse_prefix(prompt.tokens);
  try {
    const Clock::time_point start = Clock::now();
    plan_snapshots(session, prompt);
    const std::span<const float> logits = session.feed(std::span(prompt.tokens).subspan(reply.reused_tokens), progress);
    reply.prompt_seconds = seconds_since(start);

    const Clock::time_point first_token = Clock::now();
    generation.accept(logits, reply);
    for (size_t shown = 0;;) {
      reply.generation_seconds = seconds_since(first_token);
      if (sink) sink(std::string_view(reply.text).substr(std::exchange(shown, reply.text.size())));
      if (generation.finish_reason()) break;
      generation.observe(model, 0);
      StepLoad load;
      const std::span<const Token> tokens =
          generation.next_tokens(model.step_costs(), load, model.plan().limits.outputs);
      const Chunk chunk{&session, tokens, tokens.size(), [&] { generation.prepare(); }};
      session.commit(generation.accept(model.step({&chunk, 1}), reply));
    }
  } catch (const Cancelled&) {
    generation.finish(FinishReason::kCancelled);  // What was held back is dropped: the reply is what its reader saw.
  }
  reply.finish_reason = *generation.finish_reason();
  reply.processed_tokens = std::min(session.tokens().size(), prompt.tokens.size()) - reply.reused_tokens;
  return reply;
}

}  // namespace tovrin
