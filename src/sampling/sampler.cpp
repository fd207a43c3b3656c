#include "sampling/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace tovrin {
namespace {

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

float exponent_of(float logit, float best, float temperature) {
  return std::max(kLeastExponent, (logit - best) / temperature);
}

// Gives barred tokens no weight, and returns the mass of all. Each loop becomes vector code, for which a mass is summed
// in two halves of 32 bits.
Mass weigh_all(std::span<const float> logits, TokenMask allowed, float best, float temperature,
               std::span<float> weights) {
  constexpr size_t kPiece = 8 * kMaskWordTokens;
  constexpr float kLowUnits = 0x1p19F;
  Mass total = 0;
  for (size_t first = 0; first < logits.size(); first += kPiece) {
    const size_t count = std::min(kPiece, logits.size() - first);
    const float* const from = &logits[first];
    float* const to = &weights[first];
    for (size_t i = 0; i < count; ++i) to[i] = std::min(0.0F, exponent_of(from[i], best, temperature));
    for (size_t i = 0; i < count; ++i) to[i] = portable_exp(to[i]);
    for (size_t start = 0; start < count; start += kMaskWordTokens) {
      for (uint32_t barred = ~mask_word(allowed, first + start); barred != 0; barred &= barred - 1) {
        if (const size_t i = start + std::countr_zero(barred); i < count) to[i] = 0;
      }
    }
    int32_t high_sum = 0;
    int32_t low_sum = 0;
    for (size_t i = 0; i < count; ++i) {
      const float scaled = to[i] * (kUnits / kLowUnits);
      const auto high = static_cast<int32_t>(scaled);
      high_sum += high;
      low_sum += static_cast<int32_t>((scaled - static_cast<float>(high)) * kLowUnits);
    }
    total += high_sum * static_cast<Mass>(kLowUnits) + low_sum;
  }
  return total;
}

void weigh(std::span<Candidate> candidates, float temperature) {
  float best = candidates.front().score;
  for (const Candidate candidate : candidates) best = std::max(best, candidate.score);
  for (Candidate& candidate : candidates)
    candidate.score = portable_exp(exponent_of(candidate.score, best, temperature));
}

std::span<Candidate> keep_at_least(std::span<Candidate> candidates, float score) {
  const auto dropped =
      std::ranges::partition(candidates, [=](Candidate candidate) { return candidate.score >= score; });
  return candidates.first(candidates.size() - dropped.size());
}

Mass share_of(Mass total, double share) {
  return std::clamp<Mass>(static_cast<Mass>(std::ceil(share * static_cast<double>(total))), 1, total);
}

// The fewest top-ranking candidates that hold at least `target`. The lowest of them comes last, and the rest in no
// order. Takes linear time.
std::span<Candidate> fewest_with(std::span<Candidate> candidates, Mass target) {
  size_t end = candidates.size();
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

std::span<Candidate> leaders(std::span<Candidate> candidates, double share) {
  return fewest_with(candidates, share_of(mass_of(candidates), share));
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

// The same as leaders() of the whole vocabulary, which is nearly all too light to be gathered.
std::span<Candidate> Sampler::leaders_of_all(std::span<const float> logits, TokenMask allowed, double share) {
  const float best = top_k(logits, allowed, 1, candidates_).front().score;
  weights_.resize(logits.size());
  const Mass total = weigh_all(logits, allowed, best, settings_.temperature, weights_);
  const Mass target = share_of(total, share);
  for (float bar = 0x1p-4F;; bar = bar > 1 / kUnits ? bar / 16 : 0) {
    const std::span<Candidate> heaviest = top_k(weights_, {}, logits.size(), candidates_, bar);
    if (mass_of(heaviest) >= target) return fewest_with(heaviest, target);
  }
}

Token Sampler::sample(std::span<const float> logits, TokenMask allowed) {
  logits = penalties_.apply(logits);
  const auto draw = [&] { return static_cast<double>(random_() >> 11) * 0x1p-53; };
  const auto after_top_p = [&](std::span<Candidate> candidates) {
    if (settings_.min_p > 0) candidates = keep_at_least(candidates, settings_.min_p);
    if (settings_.typical_p < 1) candidates = most_typical(candidates, settings_.typical_p);
    return leaders(candidates, draw());
  };

  const bool takes_all = settings_.top_k > 1 && settings_.top_k == logits.size() && settings_.tail_free == 1;
  std::span<Candidate> candidates;
  if (takes_all && settings_.top_p < 1) {
    candidates = after_top_p(leaders_of_all(logits, allowed, settings_.top_p));
  } else if (takes_all && settings_.min_p == 0 && settings_.typical_p == 1) {
    candidates = leaders_of_all(logits, allowed, draw());
  } else {
    // What min-p would drop anyway, with a margin for rounding.
    float bar = -std::numeric_limits<float>::infinity();
    if (takes_all && settings_.min_p > 0) {
      const float best = top_k(logits, allowed, 1, candidates_).front().score;
      bar = std::nextafter(best + settings_.temperature * (std::log(settings_.min_p) - 1), bar);
    }
    candidates = top_k(logits, allowed, settings_.top_k, candidates_, bar);
    if (settings_.top_k > 1) {
      weigh(candidates, settings_.temperature);
      if (settings_.tail_free < 1) candidates = without_tail(candidates, settings_.tail_free);
      candidates = after_top_p(settings_.top_p < 1 ? leaders(candidates, settings_.top_p) : candidates);
    }
  }
  const Token token = candidates.back().token;
  penalties_.record(token);
  return token;
}

}  // namespace tovrin
