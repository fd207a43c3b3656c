#include "sampling/sampler.h"

#include <cmath>
#include <numeric>
#include <set>

#include "support/support.h"

namespace tovrin {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<Token> sample_many(const SamplerSettings& settings, const std::vector<float>& logits, size_t count,
                               const std::vector<Token>& prompt = {}) {
  Sampler sampler(settings, logits.size(), prompt);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = sampler.sample(logits);
  return tokens;
}

std::set<Token> reachable(SamplerSettings settings, const std::vector<float>& logits) {
  settings.seed = 1;
  const std::vector<Token> tokens = sample_many(settings, logits, 300);
  return {tokens.begin(), tokens.end()};
}

// The textbook method: sort everything, cut, and walk the cumulative distribution.
Token sample_by_sorting(const SamplerSettings& settings, const std::vector<float>& logits, double draw) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return logits[a] > logits[b]; });
  if (settings.top_k > 0 && settings.top_k < order.size()) order.resize(settings.top_k);
  const auto weight = [&](size_t token) { return std::exp((logits[token] - logits[order[0]]) / settings.temperature); };
  const auto keep_share = [&](double share) {
    double total = 0;
    for (const size_t token : order) total += weight(token);
    size_t kept = 1;
    for (double sum = weight(order[0]); sum < share * total && kept < order.size();) sum += weight(order[kept++]);
    order.resize(kept);
  };
  keep_share(settings.top_p);
  while (weight(order.back()) < settings.min_p) order.pop_back();
  keep_share(draw);
  return static_cast<Token>(order.back());
}

TEST(Sampler, DrawsFromTheDistributionThatTransformersDoes) {
  std::ifstream file(test::data_path("sampling/transformers.txt"));
  std::vector<float> logits(12);
  std::vector<Token> prompt(5);
  for (float& logit : logits) file >> logit;
  for (Token& token : prompt) file >> token;

  constexpr int kDraws = 4000;
  int cases = 0;
  SamplerSettings settings;
  while (file >> settings.temperature >> settings.top_k >> settings.top_p >> settings.min_p >>
         settings.repeat_penalty >> settings.typical_p) {
    ++cases;
    std::vector<int> counts(logits.size());
    for (int seed = 0; seed < kDraws; ++seed) {
      settings.seed = seed;
      ++counts[static_cast<size_t>(sample_many(settings, logits, 1, prompt)[0])];
    }
    for (const int count : counts) {
      double p = 0;
      file >> p;
      EXPECT_NEAR(count, kDraws * p, 4.5 * std::sqrt(kDraws * p * (1 - p))) << "case " << cases;
    }
  }
  EXPECT_EQ(cases, 13);
}

// The second differences of these probabilities are 0.15, 0.06, 0.01 and 0.01: 65%, 91%, 96% and all of their sum.
TEST(Sampler, CutsTheTailWhereItsCurvatureEnds) {
  std::vector<float> logits;
  for (const float probability : {0.09F, 0.45F, 0.06F, 0.21F, 0.07F, 0.12F}) logits.push_back(std::log(probability));
  EXPECT_THAT(reachable({.tail_free = 0.1F}, logits), ElementsAre(1));
  EXPECT_THAT(reachable({.tail_free = 0.93F}, logits), ElementsAre(1, 3));
  EXPECT_THAT(reachable({.tail_free = 0.99F}, logits), ElementsAre(1, 3, 5));
  EXPECT_EQ(reachable({.tail_free = 0.5F}, {0, 0, 0, 0}).size(), 4);
}

TEST(Sampler, ASeedPicksWhatSortingWould) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    std::vector<float> logits(1 + random() % 300);
    const float spacing = seed % 2 == 0 ? 0.37F : 0.05F;
    for (float& logit : logits) logit = static_cast<float>(random() % 97) * spacing - 9;  // with many ties
    const SamplerSettings settings = {.temperature = 0.3F + static_cast<float>(random() % 20) / 10,
                                      .top_k = seed % 3 == 0 ? 0 : random() % 200,
                                      .top_p = seed % 5 < 2 ? 1 : static_cast<float>(random() % 1000) / 1009,
                                      .min_p = seed % 7 < 4 ? 0 : static_cast<float>(random() % 100) / 300,
                                      .seed = seed};
    const double draw = static_cast<double>(std::mt19937_64(seed)() >> 11) * 0x1p-53;
    EXPECT_EQ(sample_many(settings, logits, 1)[0], sample_by_sorting(settings, logits, draw)) << "seed " << seed;
  }
}

TEST(Sampler, AMaskIsTheSameAsLeavingTokensOut) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<float> logits(600);
    std::vector<uint32_t> mask(17);
    std::vector<float> kept;
    std::vector<Token> tokens;
    for (size_t token = 0; token < logits.size(); ++token) {
      logits[token] = static_cast<float>(random() % 997) / 50;
      if (token >= 32 * mask.size() || (token != 70 && random() % (1 + seed % 90) > 0)) continue;
      mask[token / 32] |= 1U << token % 32;
      kept.push_back(logits[token]);
      tokens.push_back(static_cast<Token>(token));
    }
    const SamplerSettings settings = {
        .top_k = seed % 3 * 20, .top_p = seed % 5 < 2 ? 1 : 0.9F, .min_p = seed % 7 < 4 ? 0 : 0.1F, .seed = seed};
    const double draw = static_cast<double>(std::mt19937_64(seed)() >> 11) * 0x1p-53;
    EXPECT_EQ(Sampler(settings, 600, {}).sample(logits, mask),
              tokens[static_cast<size_t>(sample_by_sorting(settings, kept, draw))])
        << "seed " << seed;
  }
}

TEST(Sampler, EveryWayOfBeingGreedyTakesTheFirstOfTheBest) {
  const std::vector<float> logits = {-1, 3, 2.9F, 3, 0};
  EXPECT_THAT(reachable({.temperature = 0}, logits), ElementsAre(1));
  EXPECT_THAT(reachable({.top_k = 1}, logits), ElementsAre(1));
  EXPECT_THAT(reachable({.top_p = 0}, logits), ElementsAre(1));
}

TEST(Sampler, CutsExactlyAtTheBoundaries) {
  EXPECT_THAT(reachable({.top_p = 0.5}, {1, 1, 1, 1}), ElementsAre(0, 1));
  EXPECT_THAT(reachable({.min_p = 1}, {1, 2, 2, 0}), ElementsAre(1, 2));
  EXPECT_THAT(reachable({.top_k = SIZE_MAX}, {0, 0, 0}), ElementsAre(0, 1, 2));
}

TEST(Sampler, SurvivesExtremeLogitsAndSettings) {
  EXPECT_THAT(reachable({.temperature = 1e-44F}, {1, 2, 0}), ElementsAre(1));
  EXPECT_THAT(reachable({}, {-3e38F, 3e38F, 0}), ElementsAre(1));
  EXPECT_THAT(reachable({.repeat_penalty = 0.001F}, {-3e38F, 3e38F, 0}), ElementsAre(1));
}

TEST(Sampler, IsExactOnALargeFlatVocabulary) {
  for (const uint64_t seed : {1, 2}) {
    std::mt19937_64 random(seed);
    for (const Token token : sample_many({.seed = seed}, std::vector<float>(262144), 2)) {
      EXPECT_EQ(token, static_cast<Token>(random() >> 46));
    }
  }
}

TEST(Penalties, RepeatPenaltyLooksBackOnlyAsFarAsItIsTold) {
  const std::vector<float> logits = {4, 4, -4, 4};
  const auto penalised = [&](size_t last_n) {
    Penalties penalties({.repeat_penalty = 2, .repeat_last_n = last_n}, 4, std::vector<Token>{0, 1, 1});
    penalties.record(2);
    const std::span<const float> result = penalties.apply(logits);
    return std::vector(result.begin(), result.end());
  };
  EXPECT_THAT(penalised(0), ElementsAre(4, 4, -4, 4));
  EXPECT_THAT(penalised(1), ElementsAre(4, 4, -8, 4));
  EXPECT_THAT(penalised(3), ElementsAre(4, 2, -8, 4));
  EXPECT_THAT(penalised(4), ElementsAre(2, 2, -8, 4));
}

// Token 0 has 3, then 3 - 0.75 - 0.5 = 1.75 against token 1's 1.5, and then 1.25. The prompt does not count.
TEST(Penalties, PresenceAndFrequencyCountTheReplyOnly) {
  const SamplerSettings settings = {.temperature = 0, .presence_penalty = 0.75, .frequency_penalty = 0.5};
  EXPECT_THAT(sample_many(settings, {3, 1.5, 0.5}, 6, {0, 0, 0, 0, 1}), ElementsAre(0, 0, 1, 0, 0, 2));
}

TEST(SamplerSettings, RefusesValuesOutOfRange) {
  EXPECT_EQ(error_of([] { validate({.top_p = 1.5}); }), "top-p must be from 0 to 1, not 1.5");
  EXPECT_THAT(error_of([] { validate({.temperature = -1}); }), HasSubstr("temperature"));
  EXPECT_THAT(error_of([] { validate({.min_p = NAN}); }), HasSubstr("min-p"));
  EXPECT_THAT(error_of([] { validate({.presence_penalty = INFINITY}); }), HasSubstr("presence"));
  EXPECT_THAT(error_of([] { sample_many({.repeat_penalty = 0}, {1}, 1); }), HasSubstr("repeat penalty"));
  EXPECT_THAT(error_of([] { sample_many({.repeat_penalty = 2}, {1}, 1, {1}); }), HasSubstr("vocabulary"));
}

}  // namespace
}  // namespace tovrin
