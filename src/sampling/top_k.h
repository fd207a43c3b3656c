#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "base/token.h"

namespace tovrin {

// A token that is still in the running.
struct Candidate {
  float score;  // a logit until it is weighed, and then a probability relative to the likeliest token's
  Token token;
};

inline constexpr auto kRanksFirst = [](Candidate a, Candidate b) {
  return a.score > b.score || (a.score == b.score && a.token < b.token);
};

// A bit for each token, from the lowest of each word. Tokens past its end are barred, but an empty one bars none.
using TokenMask = std::span<const uint32_t>;
inline constexpr size_t kMaskWordTokens = 32;

inline uint32_t mask_word(TokenMask mask, size_t first_token) {
  const size_t word = first_token / kMaskWordTokens;
  return mask.empty() ? UINT32_MAX : word < mask.size() ? mask[word] : 0;
}

// The `k` allowed tokens with the greatest scores above `bar`, in no order. `buffer` holds 2k, or all the tokens.
std::span<Candidate> top_k(std::span<const float> scores, TokenMask allowed, size_t k, std::span<Candidate> buffer,
                           float bar = -std::numeric_limits<float>::infinity());

}  // namespace tovrin
