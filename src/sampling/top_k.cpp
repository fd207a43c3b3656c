#include "sampling/top_k.h"

#include <algorithm>

namespace tovrin {
namespace {

// Has no branch, so that it becomes vector code.
bool has_one_above(std::span<const float, kMaskWordTokens> scores, float bar) {
  int32_t count = 0;
#pragma GCC unroll 8
  for (const float score : scores) count += score > bar ? 1 : 0;
  return count > 0;
}

}  // namespace

// Gathers candidates until the buffer is full, then keeps the best k and from there on admits only what beats them.
std::span<Candidate> top_k(std::span<const float> scores, TokenMask allowed, size_t k, std::span<Candidate> buffer,
                           float bar) {
  Candidate* const gathered = buffer.data();
  size_t count = 0;
  for (size_t first = 0; first < scores.size(); first += kMaskWordTokens) {
    const uint32_t word = mask_word(allowed, first);
    const size_t end = std::min(first + kMaskWordTokens, scores.size());
    if (word == 0) continue;
    if (end - first == kMaskWordTokens && !has_one_above(scores.subspan(first).first<kMaskWordTokens>(), bar)) continue;
    for (size_t token = first; token < end; ++token) {
      if (scores[token] <= bar || (word >> (token - first) & 1) == 0) continue;
      gathered[count++] = {scores[token], static_cast<Token>(token)};
      if (count == 2 * k) {
        std::nth_element(gathered, gathered + k - 1, gathered + count, kRanksFirst);
        bar = gathered[k - 1].score;
        count = k;
      }
    }
  }
  if (count > k) std::nth_element(gathered, gathered + k - 1, gathered + count, kRanksFirst);
  return {gathered, std::min(count, k)};
}

}  // namespace tovrin
