#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "base/token.h"
#include "sampling/penalties.h"
#include "sampling/settings.h"
#include "sampling/top_k.h"

namespace tovrin {

// Picks the tokens of one reply. The stages run in transformers' order, for which publishers tune their settings:
// penalties, temperature, top-k, tail-free, top-p, min-p, typical. The same seed and logits give the same tokens on
// every platform.
class Sampler {
 public:
  Sampler(const SamplerSettings& settings, size_t vocabulary_size, std::span<const Token> prompt);

  // Takes finite logits, of which at least one is allowed. Among equals, the lower id ranks first.
  Token sample(std::span<const float> logits, TokenMask allowed = {});

 private:
  std::span<Candidate> leaders_of_all(std::span<const float> logits, TokenMask allowed, double share);

  SamplerSettings settings_;
  Penalties penalties_;
  std::mt19937_64 random_;  // the standard fixes this engine's output, but not that of its distributions
  std::vector<Candidate> candidates_;
  std::vector<float> weights_;
};

}  // namespace tovrin
