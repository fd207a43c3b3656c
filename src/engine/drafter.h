// Guesses from a second model: a small one with the same vocabulary, or the model's own prediction block.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "engine/session_pool.h"

namespace tovrin {

// What the replies of one model share. Only that model's thread may use it.
//
// Drafts are made while they are expected to save time. Otherwise the drafter now and then reads the last few tokens in
// one step, to see how many of them it would have guessed. Such trials are rationed to a small share of the time.
class Drafter {
 public:
  static constexpr size_t kMostGuesses = 8;

  // `notify` hears if the model fails, which ends the drafts and nothing else.
  Drafter(const std::shared_ptr<Model>& model, const Model& target, Notify notify = {});

 private:
  friend class Draft;

  // The share of the latest guesses that were right.
  struct Odds {
    double right = 0;
    double all = 0;

    void count(bool is_right);
    double or_else(double prior) const { return (right + prior) / (all + 1); }
  };

  struct Guess {
    Token token = 0;
    size_t lead = 0;  // of its logit over the next, in four classes
  };

  Guess best_of(std::span<const float> logits) const;
  void count(Guess guess, Token actual);
  size_t best_count(const StepCosts& costs, const StepLoad& load, size_t most, double odds) const;

  std::shared_ptr<Model> model_;
  SessionPool sessions_;
  Notify notify_;
  size_t vocabulary_size_;  // that both models have
  double share_of_weights_;
  Odds odds_;
  std::array<Odds, 4> odds_by_lead_;
  double credit_seconds_ = 0;  // for trials
  bool is_paying_ = false;
  bool can_pay_ = true;  // with the best odds that may be hoped for
  bool has_failed_ = false;
};

// One reply's use of a drafter.
class Draft {
 public:
  Draft(std::shared_ptr<Drafter> drafter, size_t prompt_tokens);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  // To be called after each step of `target`, which chose a token from each of these rows of logits.
  void observe(Model& target, size_t first_row, size_t rows);

  // Appends up to `most` guesses at what follows `context`, which only grows from call to call.
  void guess(std::span<const Token> context, const StepCosts& costs, StepLoad& load, size_t most,
             std::vector<Token>& out);

 private:
  bool reads_hidden() const { return drafter_->model_->graph().input.has_value(); }
  std::span<const float> feed(std::span<const Token> tokens, size_t outputs, std::span<const float> hidden);
  std::optional<Drafter::Guess> catch_up(std::span<const Token> context);
  void draft(const StepCosts& costs, StepLoad& load, size_t count, std::vector<Token>& out);
  void give_up(const Error& error);

  std::shared_ptr<Drafter> drafter_;
  Session* session_ = nullptr;  // once it is needed, if one is free
  size_t judged_;               // tokens of the context that are in the prompt, or have counted towards the odds
  std::vector<Drafter::Guess> guesses_;  // at the tokens from there on
  bool is_on_trial_ = false;

  // A prediction block reads each token with the hidden row that chose it. It starts with the reply, since the prompt's
  // rows are never computed, and starts again after a gap.
  std::vector<float> hidden_;  // for the last tokens of the context, which it has not read
  size_t certain_ = 0;         // positions of its session that were not guesses
};

}  // namespace tovrin
