#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/token.h"
#include "sampling/settings.h"

namespace tovrin {

// The repeat, presence and frequency penalties of one reply. They cost time only for the tokens that have occurred.
class Penalties {
 public:
  Penalties(const SamplerSettings& settings, size_t vocabulary_size, std::span<const Token> prompt);

  // Notes a token of the reply.
  void record(Token token);

  // Finite logits, valid until the next call and for as long as `logits` is.
  std::span<const float> apply(std::span<const float> logits);

 private:
  struct Usage {
    uint32_t last_position = 0;  // counted from 1; 0 is never
    uint32_t count_in_reply = 0;
  };

  void note(Token token, bool in_reply);

  SamplerSettings settings_;
  size_t vocabulary_size_;
  uint32_t length_ = 0;
  std::vector<Usage> usage_;  // for each token; empty if every penalty is off
  std::vector<Token> seen_;
  std::vector<float> penalised_;
};

}  // namespace tovrin
