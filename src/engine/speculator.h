#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/token.h"
#include "engine/step_costs.h"

namespace tovrin {

// Guesses that a reply goes on as its context did after the same last tokens. Guesses only save steps: every token is
// still picked from the model's own logits.
//
// Each token shows whether the guess for it would have been right, whether or not that was run. So the odds are known
// for nothing, and a reply that copies nothing pays for no guesses.
class Speculator {
 public:
  static constexpr size_t kMostGuesses = 15;

  explicit Speculator(std::span<const Token> prompt);

  // Notes a token of the reply.
  void push(Token token);

  std::span<const Token> tokens() const { return tokens_; }

  // Appends up to `most` guesses to `out`: as many as give the step the most tokens for its time.
  void guess(const StepCosts& costs, StepLoad& load, size_t most, std::vector<Token>& out) const;

 private:
  static size_t class_of(size_t match_length);
  void append(Token token);
  void find_match();

  std::vector<Token> tokens_;
  // Chains of the positions that follow the same two tokens, latest first. 0 ends one.
  std::unordered_map<uint64_t, uint32_t> latest_;
  std::vector<uint32_t> earlier_;                           // by position
  size_t match_at_ = 0;                                     // the position whose token is the next guess
  size_t match_length_ = 0;                                 // of the tokens before it that equal the last ones
  std::array<double, 5> odds_{0.15, 0.3, 0.45, 0.6, 0.85};  // that a guess is right, by the class of its match
};

}  // namespace tovrin
