#include "sampling/penalties.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace tovrin {

Penalties::Penalties(const SamplerSettings& settings, size_t vocabulary_size, std::span<const Token> prompt)
    : settings_(settings), vocabulary_size_(vocabulary_size) {
  if (settings.repeat_penalty == 1 && settings.presence_penalty == 0 && settings.frequency_penalty == 0) return;
  usage_.resize(vocabulary_size);
  seen_.reserve(vocabulary_size);
  penalised_.resize(vocabulary_size);
  for (const Token token : prompt) note(token, false);
}

void Penalties::record(Token token) {
  if (!usage_.empty()) note(token, true);
}

void Penalties::note(Token token, bool in_reply) {
  const auto index = static_cast<size_t>(token);
  if (index >= vocabulary_size_) fail("token {} is outside the model's vocabulary of {}", token, vocabulary_size_);
  Usage& usage = usage_[index];
  if (usage.last_position == 0) seen_.push_back(token);
  usage.last_position = ++length_;
  if (in_reply) ++usage.count_in_reply;
}

std::span<const float> Penalties::apply(std::span<const float> logits) {
  TOVRIN_ASSERT(logits.size() == vocabulary_size_);
  if (seen_.empty()) return logits;
  std::ranges::copy(logits, penalised_.begin());
  for (const Token token : seen_) {
    const Usage usage = usage_[static_cast<size_t>(token)];
    float& logit = penalised_[static_cast<size_t>(token)];
    if (length_ - usage.last_position < settings_.repeat_last_n) {
      logit = logit < 0 ? logit * settings_.repeat_penalty : logit / settings_.repeat_penalty;
    }
    if (usage.count_in_reply > 0) {
      logit -= static_cast<float>(usage.count_in_reply) * settings_.frequency_penalty + settings_.presence_penalty;
    }
    logit = std::clamp(logit, std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max());
  }
  return penalised_;
}

}  // namespace tovrin
