#include "sampling/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace tovrin {
namespace {

using Candidate = Sampler::Candidate;

// Probabilities are summed as integers, so that a sum does not depend on the order in which the standard library's
// algorithms leave the candidates. The likeliest token has 2^38 units, which leaves room for 2^25 tokens.
using Mass = int64_t;
constexpr float kUnits = 0x1p38F;
constexpr size_t kMaxVocabulary = (size_t{1} << 25) - 1;
constexpr float kLeastExponent = -27;  // e^-27 is less than one unit

Mass mass_of(Candidate candidate) { return static_cast<Mass>(candidate.score * kUnits); }

Mass mass_of(std::span<const Candidate> candidates) {
  Mass sum = 0;
  for (const Candidate candidate : candidates) sum += mass_of(candidate);
  return sum;
}

constexpr auto kRanksFirst = [](Candidate a, Candidate b) {
  return a.score > b.score || (a.score == b.score && a.token < b.token);
};

// e^x for x from kLeastExponent to 0, to about five digits. std::exp rounds differently from one C library to the next.
float portable_exp(float x) {
  const float power = x * 1.44269504F;
  const auto whole = static_cast<int32_t>(power - 0.5F);
  const float r = (power - static_cast<float>(whole)) * 0.69314718F;
  const float series = 1 + r * (1 + r * (1.0F / 2 + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120)))));
  return series * std::bit_cast<float>((whole + 127) << 23);
}

// ln x for a positive, normal x, to about seven digits.
double portable_log(float x) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  const double u = (fraction - 0.7) / (fraction + 0.7);
  return exponent * 0.69314718056 - 0.35667494394 + 2 * u * (1 + u * u * (1.0 / 3 + u * u * (1.0 / 5 + u * u / 7)));
}

void weigh(std::span<Candidate> candidates, float temperature) {
  float best = candidates.front().score;
  for (const Candidate candidate : candidates) best = std::max(best, candidate.score);
  for (Candidate& candidate : candidates) {
    candidate.score = portable_exp(std::max(kLeastExponent, (candidate.score - best) / temperature));
  }
}

std::span<Candidate> keep_at_least(std::span<Candidate> candidates, float score) {
  const auto dropped =
      std::ranges::partition(candidates, [=](Candidate candidate) { return candidate.score >= score; });
  return candidates.first(candidates.size() - dropped.size());
}

// The fewest top-ranking candidates that hold at least `share` of the mass. The lowest of them comes last, and the
// rest in no order. Takes linear time.
std::span<Candidate> leaders(std::span<Candidate> candidates, double share) {
  const Mass total = mass_of(candidates);
  Mass target = std::clamp<Mass>(static_cast<Mass>(std::ceil(share * static_cast<double>(total))), 1, total);

  // Candidates this light cannot fill the remainder even together. In a real distribution that is nearly all of them.
  const float negligible = static_cast<float>(total - target) / kUnits / static_cast<float>(2 * candidates.size());
  size_t end = keep_at_least(candidates, negligible).size();
  size_t begin = 0;
  while (end - begin > 1) {
    const size_t middle = begin + (end - begin) / 2;
    std::nth_element(candidates.data() + begin, candidates.data() + middle, candidates.data() + end, kRanksFirst);
    const Mass upper_half = mass_of(candidates.subspan(begin, middle - begin));
    if (upper_half >= target) {
      end = middle;
    } else {
      target -= upper_half;
      begin = middle;
    }
  }
  return candidates.first(end);
}

// Tail-free sampling (Bricken, 2019): the first ranks, whose second differences stay under `share` of the sum of all.
std::span<Candidate> without_tail(std::span<Candidate> candidates, double share) {
  if (candidates.size() < 3) return candidates;
  std::ranges::sort(candidates, kRanksFirst);
  const auto curvature = [&](size_t rank) {
    return std::abs(mass_of(candidates[rank]) - 2 * mass_of(candidates[rank + 1]) + mass_of(candidates[rank + 2]));
  };
  Mass total = 0;
  for (size_t rank = 0; rank + 2 < candidates.size(); ++rank) total += curvature(rank);
  if (total == 0) return candidates;
  size_t kept = 1;
  for (Mass sum = curvature(0); kept + 2 < candidates.size(); ++kept) {
    sum += curvature(kept);
    if (static_cast<double>(sum) >= share * static_cast<double>(total)) break;
  }
  return candidates.first(kept);
}

// Typical sampling (Meister et al., 2023).
std::span<Candidate> most_typical(std::span<Candidate> candidates, double share) {
  candidates = keep_at_least(candidates, 1 / kUnits);
  std::ranges::sort(candidates, kRanksFirst);  // which fixes the order of the sum
  const auto total = static_cast<double>(mass_of(candidates));
  double mean_log = 0;
  for (const Candidate candidate : candidates) {
    mean_log += static_cast<double>(mass_of(candidate)) / total * portable_log(candidate.score);
  }
  std::ranges::stable_sort(candidates, {},
                           [&](Candidate candidate) { return std::abs(portable_log(candidate.score) - mean_log); });
  size_t kept = 1;
  for (Mass sum = mass_of(candidates[0]); static_cast<double>(sum) < share * total;) sum += mass_of(candidates[kept++]);
  return candidates.first(kept);
}

SamplerSettings validated(SamplerSettings settings) {
  validate(settings);
  return settings;
}

}  // namespace

Sampler::Sampler(const SamplerSettings& settings, size_t vocabulary_size, std::span<const Token> prompt)
    : settings_(validated(settings)),
      penalties_(settings, vocabulary_size, prompt),
      random_(settings.seed ? *settings.seed : std::random_device()()) {
  if (vocabulary_size > kMaxVocabulary) fail("cannot sample from more than {} tokens", kMaxVocabulary);
  if (settings_.temperature == 0) settings_.top_k = 1;
  if (settings_.top_k == 0 || settings_.top_k > vocabulary_size) settings_.top_k = vocabulary_size;
  candidates_.resize(std::min(vocabulary_size, 2 * settings_.top_k));
}

// Gathers candidates until the buffer is full, then keeps the best k and from there on admits only what beats them.
std::span<Candidate> Sampler::top_k(std::span<const float> logits) {
  const size_t k = settings_.top_k;
  Candidate* const gathered = candidates_.data();
  size_t count = 0;
  float bar = -std::numeric_limits<float>::infinity();
  for (size_t token = 0; token < logits.size(); ++token) {
    if (logits[token] <= bar) continue;
    gathered[count++] = {logits[token], static_cast<Token>(token)};
    if (count == 2 * k) {
      std::nth_element(gathered, gathered + k - 1, gathered + count, kRanksFirst);
      bar = gathered[k - 1].score;
      count = k;
    }
  }
  if (count > k) std::nth_element(gathered, gathered + k - 1, gathered + count, kRanksFirst);
  return {gathered, k};
}

Token Sampler::sample(std::span<const float> logits) {
  std::span<Candidate> candidates = top_k(penalties_.apply(logits));
  if (candidates.size() > 1) {
    weigh(candidates, settings_.temperature);
    if (settings_.tail_free < 1) candidates = without_tail(candidates, settings_.tail_free);
    if (settings_.top_p < 1) candidates = leaders(candidates, settings_.top_p);
    if (settings_.min_p > 0) candidates = keep_at_least(candidates, settings_.min_p);
    if (settings_.typical_p < 1) candidates = most_typical(candidates, settings_.typical_p);
    candidates = leaders(candidates, static_cast<double>(random_() >> 11) * 0x1p-53);
  }
  const Token token = candidates.back().token;
  penalties_.record(token);
  return token;
}

}  // namespace tovrin
