#include "engine/speculator.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

namespace tovrin {
namespace {

constexpr size_t kLongMatch = 16;       // beyond which a longer one is no surer
constexpr size_t kMostCandidates = 32;  // which bounds the work for a token

}  // namespace

Speculator::Speculator(std::span<const Token> prompt) : earlier_(1) {
  for (const Token token : prompt) append(token);
  find_match();
}

// 2, 3, 4 to 7, 8 to 15, and more.
size_t Speculator::class_of(size_t match_length) {
  return match_length == 2 ? 0 : static_cast<size_t>(std::bit_width(std::min(match_length, kLongMatch))) - 1;
}

void Speculator::append(Token token) {
  tokens_.push_back(token);
  const size_t end = tokens_.size();
  if (end < 2) return earlier_.push_back(0);
  const uint64_t pair = uint64_t{static_cast<uint32_t>(tokens_[end - 2])} << 32 | static_cast<uint32_t>(token);
  earlier_.push_back(std::exchange(latest_[pair], static_cast<uint32_t>(end)));
}

// Keeps the present match unless another is longer.
void Speculator::find_match() {
  const size_t end = tokens_.size();
  size_t candidate = earlier_[end];
  for (size_t tried = 0; candidate != 0 && tried < kMostCandidates && match_length_ < kLongMatch; ++tried) {
    size_t length = 2;
    while (length < std::min(candidate, kLongMatch) && tokens_[candidate - 1 - length] == tokens_[end - 1 - length])
      ++length;
    if (length > match_length_) std::tie(match_at_, match_length_) = std::pair(candidate, length);
    candidate = earlier_[candidate];
  }
}

void Speculator::push(Token token) {
  if (match_length_ > 0) {
    const bool was_right = tokens_[match_at_++] == token;
    const size_t match_class = class_of(match_length_);
    // Long matches are seldom wrong, so it takes more of them to say how seldom.
    odds_[match_class] += ((was_right ? 1 : 0) - odds_[match_class]) / (match_length_ >= kLongMatch ? 16 : 6);
    match_length_ = was_right ? match_length_ + 1 : 0;
  }
  append(token);
  find_match();
}

void Speculator::guess(const StepCosts& costs, StepLoad& load, size_t most, std::vector<Token>& out) const {
  if (match_length_ == 0) return;
  const StepCosts::Guesses best = costs.best_guesses(load, std::min(most, kMostGuesses), 0,
                                                     [&](size_t i) { return odds_[class_of(match_length_ + i)]; });
  // A match that runs into the end goes on with its own guesses.
  const size_t period = tokens_.size() - match_at_;
  for (size_t i = 0; i < best.count; ++i) out.push_back(tokens_[match_at_ + i % period]);
  load.rows += best.count;
  load.tokens += best.gain;
}

}  // namespace tovrin
