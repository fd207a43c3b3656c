#include "engine/drafter.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "sampling/top_k.h"

namespace tovrin {
namespace {

constexpr double kTrialShare = 0.01;  // of the time
constexpr double kBestOdds = 0.9;
constexpr double kRemembered = 48;  // guesses
constexpr size_t kTrialTokens = Drafter::kMostGuesses - 1;
constexpr size_t kMostHiddenRows = 32;

}  // namespace

Drafter::Drafter(const std::shared_ptr<Model>& model, const Model& target, Notify notify)
    : model_(warmed_up(model)),
      sessions_(model),
      notify_(std::move(notify)),
      vocabulary_size_(std::min(model->vocabulary_size(), target.vocabulary_size())),
      share_of_weights_(static_cast<double>(model->plan().memory.weight_bytes) /
                        static_cast<double>(target.plan().memory.weight_bytes)) {}

void Drafter::Odds::count(bool is_right) {
  right = right * (1 - 1 / kRemembered) + (is_right ? 1 : 0);
  all = all * (1 - 1 / kRemembered) + 1;
}

Drafter::Guess Drafter::best_of(std::span<const float> logits) const {
  std::array<Candidate, 4> buffer{};
  const std::span<Candidate> two = top_k(logits.first(vocabulary_size_), {}, 2, buffer);
  std::ranges::sort(two, kRanksFirst);
  const float lead = two.front().score - two.back().score;
  return {two.front().token, lead < 0.7F ? 0U : lead < 2 ? 1U : lead < 4 ? 2U : 3U};
}

void Drafter::count(Guess guess, Token actual) {
  odds_.count(guess.token == actual);
  odds_by_lead_.at(guess.lead).count(guess.token == actual);
}

// Until the drafter has been timed on one row, its share of the weights stands in for its share of the time. A trial's
// step is no guide: it has more rows, and cold caches.
size_t Drafter::best_count(const StepCosts& costs, const StepLoad& load, size_t most, double odds) const {
  const StepCosts& own = model_->step_costs();
  double seconds = costs.seconds(1) * std::min(share_of_weights_, 1.0) / (own.is_measured() ? 1 : 2);
  if (own.is_measured()) seconds = own.is_fresh(1) ? own.seconds(1) : std::min(seconds, own.seconds(1));
  return costs.best_guesses(load, std::min(most, kMostGuesses), seconds, [&](size_t) { return odds; }).count;
}

Draft::Draft(std::shared_ptr<Drafter> drafter, size_t prompt_tokens)
    : drafter_(std::move(drafter)), judged_(prompt_tokens + 1) {}

Draft::~Draft() {
  if (session_ != nullptr) drafter_->sessions_.give_back(*session_);
}

void Draft::observe(Model& target, size_t first_row, size_t rows) {
  const Drafter& drafter = *drafter_;
  if (!reads_hidden() || drafter.has_failed_) return;
  if (!drafter.is_paying_ && (!drafter.can_pay_ || drafter.credit_seconds_ < 0)) {  // A GPU would have to send them.
    hidden_.clear();
    certain_ = 0;
    return;
  }
  try {
    const size_t width = target.hidden_width();
    const std::span<const float> values = target.hidden().subspan(first_row * width, rows * width);
    hidden_.insert(hidden_.end(), values.begin(), values.end());
    const size_t most = std::min(kMostHiddenRows, drafter.model_->plan().limits.batch) * width;
    if (hidden_.size() <= most) return;
    hidden_.erase(hidden_.begin(), hidden_.end() - static_cast<ptrdiff_t>(most));
    certain_ = 0;
  } catch (const Error& error) {
    give_up(error);
  }
}

void Draft::guess(std::span<const Token> context, const StepCosts& costs, StepLoad& load, size_t most,
                  std::vector<Token>& out) {
  Drafter& drafter = *drafter_;
  for (const Drafter::Guess& guess : std::exchange(guesses_, {})) {
    if (judged_ == context.size()) break;
    drafter.count(guess, context[judged_]);
    if (guess.token != context[judged_++]) break;
  }
  if (drafter.has_failed_ || !costs.is_measured() || most == 0) return;

  const size_t count = drafter.best_count(costs, load, most, drafter.odds_.or_else(0));
  drafter.is_paying_ = count > 0;
  drafter.can_pay_ = drafter.best_count(costs, load, most, kBestOdds) > 0;
  if (count == 0) {
    drafter.credit_seconds_ =
        std::min(0.0, drafter.credit_seconds_ + kTrialShare * costs.seconds(load.rows) / load.tokens);
    const size_t unread = reads_hidden() ? hidden_.size() / drafter.model_->hidden_width() : context.size() - judged_;
    const bool is_due = drafter.credit_seconds_ == 0 && unread >= kTrialTokens;
    if (!drafter.can_pay_ || !(is_on_trial_ || is_due)) return;
  }
  if (session_ == nullptr && !drafter.sessions_.has_idle()) return;
  if (session_ == nullptr) session_ = &drafter.sessions_.take(reads_hidden() ? context.first(0) : context);

  try {
    const auto start = std::chrono::steady_clock::now();
    const std::optional<Drafter::Guess> first = catch_up(context);
    is_on_trial_ = count == 0 && !first;
    if (count == 0)
      drafter.credit_seconds_ -= std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (!first) return;
    guesses_ = {*first};
    if (count > 0) draft(costs, load, count, out);
  } catch (const Error& error) {
    give_up(error);
  }
}

std::span<const float> Draft::feed(std::span<const Token> tokens, size_t outputs, std::span<const float> hidden) {
  const Chunk chunk{session_, tokens, outputs, {}, hidden};
  const std::span<const float> logits = drafter_->model_->step({&chunk, 1});
  session_->commit(tokens.size());
  return logits;
}

// Takes one step, so that other replies do not wait for a long prompt. Returns the next guess once it has read all.
std::optional<Drafter::Guess> Draft::catch_up(std::span<const Token> context) {
  Model& model = *drafter_->model_;
  const StepLimits& limits = model.plan().limits;
  std::span<const Token> unread;
  if (reads_hidden()) {
    unread = context.last(hidden_.size() / model.hidden_width());
    if (certain_ + unread.size() + Drafter::kMostGuesses > limits.context) certain_ = 0;
    session_->rewind(certain_);
    certain_ += unread.size();
  } else if (context.size() + Drafter::kMostGuesses <= limits.context) {
    unread = context.subspan(session_->reuse_prefix(context));
  }
  if (unread.empty()) return std::nullopt;

  // A token that only the larger model has is padding, or rare.
  std::vector<Token> tokens(unread.begin(),
                            unread.begin() + static_cast<ptrdiff_t>(std::min(unread.size(), limits.batch)));
  std::ranges::replace_if(
      tokens, [&](Token token) { return static_cast<size_t>(token) >= model.vocabulary_size(); }, 0);
  const bool is_last = tokens.size() == unread.size();
  const size_t outputs = is_last ? std::min({context.size() - judged_ + 1, tokens.size(), limits.outputs}) : 0;
  const std::span<const float> logits = feed(tokens, outputs, std::exchange(hidden_, {}));
  if (!is_last) return std::nullopt;

  const auto guess_in = [&](size_t row) { return drafter_->best_of(logits.subspan(row * model.vocabulary_size())); };
  for (size_t row = 0; row + 1 < outputs; ++row) drafter_->count(guess_in(row), context.last(outputs - 1)[row]);
  judged_ = context.size();
  return guess_in(outputs - 1);
}

// A guess that the drafter is unsure of ends the draft, and is left out if its row would not pay.
void Draft::draft(const StepCosts& costs, StepLoad& load, size_t count, std::vector<Token>& out) {
  const Drafter& drafter = *drafter_;
  Model& model = *drafter.model_;
  const double usual_odds = drafter.odds_.or_else(0);
  const auto odds_of = [&](size_t i) { return drafter.odds_by_lead_.at(guesses_[i].lead).or_else(usual_odds); };
  if (!model.graph().recurrent_states.empty()) session_->snapshot();
  for (double all_right = odds_of(0), expected = usual_odds; guesses_.size() < count;) {
    expected *= usual_odds;
    if (all_right * usual_odds < std::min(expected, 0.4)) break;
    const std::span<const float> hidden =
        reads_hidden() ? model.hidden().last(model.hidden_width()) : std::span<const float>();
    guesses_.push_back(drafter.best_of(feed({&guesses_.back().token, 1}, 1, hidden)));
    all_right *= odds_of(guesses_.size() - 1);
  }
  const StepCosts::Guesses best = costs.best_guesses(load, guesses_.size(), 0, odds_of);
  for (size_t i = 0; i < best.count; ++i) out.push_back(guesses_[i].token);
  load.rows += best.count;
  load.tokens += best.gain;
}

void Draft::give_up(const Error& error) {
  drafter_->has_failed_ = true;
  if (drafter_->notify_) drafter_->notify_(fmt::format("drafting has stopped: {}", error.what()));
}

}  // namespace tovrin
