#include "engine/scheduler.h"

#include <thread>

#include "engine/logits.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

using testing::HasSubstr;

constexpr size_t kWords = 301;  // of the tokenizer that these models borrow

std::shared_ptr<const TextAssets> borrowed_text() {
  static const auto assets = std::make_shared<const TextAssets>(open_text_assets(data_path("models/llama")));
  return assets;
}

Reply reply_of(const std::shared_ptr<Job>& job) {
  for (std::string text;;) {
    Job::Update update = job->wait(std::chrono::seconds(60));
    text += update.text;
    if (!update.reply) continue;
    EXPECT_EQ(text, update.reply->text);
    return *std::move(update.reply);
  }
}

// The tokens, with their exact probabilities.
std::vector<std::pair<Token, float>> trace(const Reply& reply) {
  std::vector<std::pair<Token, float>> tokens;
  tokens.reserve(reply.scores.size());
  for (const ScoredToken& scored : reply.scores) tokens.emplace_back(scored.token, scored.logprob);
  return tokens;
}

GenerationSettings scored(size_t tokens, std::optional<uint64_t> seed = {}) {
  return {.sampler = {.temperature = seed ? 0.7F : 0, .seed = seed},
          .max_tokens = tokens,
          .stop_loops = false,
          .alternatives = 0,
          .ignore_end = true};
}

std::vector<Token> joined(std::vector<Token> tokens, const std::vector<Token>& more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
  return tokens;
}

class Scheduling : public testing::TestWithParam<ModelShape> {
 protected:
  Scheduling() {
    ModelShape shape = GetParam();
    shape.vocabulary = kWords;
    checkpoint = random_checkpoint(shape);
  }

  Scheduler& start(ModelOptions options, size_t most_waiting = 256) {
    options.device = "cpu";
    options.threads = 1;
    options.outputs = options.sequences + Speculator::kMostGuesses;
    return scheduler.emplace(std::make_shared<Model>(checkpoint, options), borrowed_text(), most_waiting);
  }

  Reply alone(const Prompt& prompt, GenerationSettings settings) const {
    settings.speculate = false;
    Session session(load(checkpoint, {.device = "cpu", .threads = 1}));
    return generate(session, *borrowed_text(), prompt, settings);
  }

  Checkpoint checkpoint;
  std::optional<Scheduler> scheduler;
};

// With one context of 384 for all, requests must wait and give way.
TEST_P(Scheduling, ARequestGetsTheSameTokensAloneOrAmongSixteenCachedOrCold) {
  std::vector<std::pair<Prompt, GenerationSettings>> requests;
  std::vector<Reply> expected;
  for (unsigned i = 0; i < 17; ++i) {
    const std::vector<Token> opening = random_tokens(i % 3 * 70, kWords, 100 + i % 2);
    requests.emplace_back(Prompt{joined(opening, random_tokens(1 + i, kWords, i))},
                          scored(i % 4 == 0 ? 150 : 20, i % 2 == 0 ? std::nullopt : std::optional(i)));
    requests.back().second.speculate = i % 3 != 1;
    expected.push_back(alone(requests.back().first, requests.back().second));
  }
  for (const size_t contexts : {0U, 1U}) {
    start({.context = 384, .batch = 50, .sequences = 17, .contexts = contexts});
    for (int round = 0; round < 2; ++round) {
      std::vector<std::shared_ptr<Job>> jobs;
      jobs.reserve(requests.size());
      for (const auto& [prompt, settings] : requests) jobs.push_back(scheduler->submit(prompt, settings));
      for (size_t i = 0; i < jobs.size(); ++i) ASSERT_EQ(trace(reply_of(jobs[i])), trace(expected[i])) << i;
    }
    EXPECT_TRUE(scheduler->statistics().reused_tokens > 0 || contexts == 1);
    EXPECT_EQ(scheduler->statistics().running, 0U);
  }
}

TEST_P(Scheduling, RepliesThatOutgrowTheStateAreComputedAgain) {
  start({.context = 256, .sequences = 2, .contexts = 1});
  const Prompt prompts[] = {{random_tokens(10, kWords, 1)}, {random_tokens(20, kWords, 2)}};
  for (int attempt = 0; attempt < 20 && scheduler->statistics().preemptions == 0; ++attempt) {  // until they overlap
    const std::shared_ptr<Job> jobs[] = {scheduler->submit(prompts[0], scored(230, 1)),
                                         scheduler->submit(prompts[1], scored(230, 1))};
    for (const size_t i : {0U, 1U}) ASSERT_EQ(trace(reply_of(jobs[i])), trace(alone(prompts[i], scored(230, 1))));
  }
  EXPECT_GT(scheduler->statistics().preemptions, 0U);
}

TEST_P(Scheduling, ChatsShareASystemMessageAndKeepTheirOwnTurns) {
  start({.sequences = 4});
  const auto ask = [&](const std::vector<Token>& before, unsigned seed) {
    Prompt prompt{joined(before, random_tokens(200, kWords, seed))};
    prompt.tokens_before_question = before.size();
    const Reply reply = reply_of(scheduler->submit(prompt, scored(100)));
    EXPECT_EQ(trace(reply), trace(alone(prompt, scored(100))));
    for (const ScoredToken& token : reply.scores) prompt.tokens.push_back(token.token);
    return std::pair(prompt.tokens, reply.reused_tokens);
  };
  const std::vector<Token> system = random_tokens(150, kWords, 7);
  const auto [first, cold] = ask(system, 1);
  const auto [second, shared] = ask(system, 2);
  EXPECT_EQ(cold, 0U);
  EXPECT_EQ(shared, 128U);
  EXPECT_EQ(ask(first, 3).second, first.size() - 1);
  EXPECT_EQ(ask(second, 4).second, second.size() - 1);
}

TEST_P(Scheduling, AStepYieldsOneTokenAndItsRightGuesses) {
  GenerationSettings settings = scored(200);
  settings.logit_bias = {{5, 1000.0F}};
  settings.speculate = true;
  const Prompt prompt{random_tokens(9, kWords)};
  const Reply reply = reply_of(start({.sequences = 1}).submit(prompt, settings));
  EXPECT_EQ(trace(reply), trace(alone(prompt, settings)));
  EXPECT_EQ(scheduler->statistics().steps + reply.accepted_tokens, 200U);
}

TEST_P(Scheduling, ACancelledOrDroppedJobFreesItsPlace) {
  start({.context = 1 << 16, .sequences = 1}, 2);
  const Prompt prompt{random_tokens(5, kWords)};
  const std::shared_ptr<Job> endless = scheduler->submit(prompt, scored(SIZE_MAX));
  const std::shared_ptr<Job> queued = scheduler->submit(prompt, scored(SIZE_MAX));
  std::shared_ptr<Job> dropped = scheduler->submit(prompt, scored(SIZE_MAX));
  EXPECT_THROW(scheduler->submit(prompt, scored(1)), QueueFull);
  queued->cancel();
  const Reply unstarted = reply_of(queued);
  EXPECT_EQ(std::pair(unstarted.finish_reason, unstarted.generated_tokens),
            std::pair(FinishReason::kCancelled, size_t{0}));
  dropped.reset();
  endless->cancel();
  EXPECT_EQ(reply_of(endless).finish_reason, FinishReason::kCancelled);
  EXPECT_EQ(trace(reply_of(scheduler->submit(prompt, scored(9)))), trace(alone(prompt, scored(9))));
}

ModelShape quantised_shape() {
  return {.architecture = "llama",
          .format = WeightFormat::Q4_0,
          .width = 32,
          .feed_forward_width = 64,
          .heads = 2,
          .head_dim = 16};
}

INSTANTIATE_TEST_SUITE_P(States, Scheduling,
                         testing::Values(quantised_shape(), ModelShape{.window = 24}, hybrid_shape()),
                         [](const auto& shape) { return shape.param.architecture; });

TEST(Scheduler, OnlyTheRequestThatSpoilsAStepFails) {
  Checkpoint checkpoint = random_checkpoint({.vocabulary = kWords});
  std::vector<float> embedding = read_floats(checkpoint.tensors.at("token_embd.weight"));
  embedding[0] = NAN;
  add(checkpoint, float_tensor("token_embd.weight", kWords, embedding));
  Scheduler scheduler(
      std::make_shared<Model>(plan_for_many(checkpoint, {.device = "cpu", .threads = 1, .sequences = 0})),
      borrowed_text());
  GenerationSettings settings = scored(300);
  settings.logit_bias = {{0, -1000.0F}};
  const std::shared_ptr<Job> sound = scheduler.submit({{1, 2, 3}}, settings);
  const std::shared_ptr<Job> spoilt = scheduler.submit({{1, 0, 3}}, settings);
  EXPECT_THAT(error_of([&] { reply_of(spoilt); }), HasSubstr("NaN"));
  EXPECT_EQ(reply_of(sound).generated_tokens, 300U);
  EXPECT_THAT(error_of([&] { scheduler.submit({{1, 301}}, settings); }), HasSubstr("vocabulary"));
}

TEST(Scheduler, ContextsAreSharedOnlyWhereMemoryIsShort) {
  const Checkpoint checkpoint = random_checkpoint({});
  const Plan roomy = plan_for_many(checkpoint, {.device = "cpu", .sequences = 0}).plan;
  EXPECT_EQ(std::tuple(roomy.limits.sequences, roomy.limits.contexts, roomy.limits.context), std::tuple(8, 8, 1024));
  const uint64_t less = roomy.memory.total_bytes() - roomy.memory.state_bytes / 2;
  const Plan tight = plan_for_many(checkpoint, {.device = "cpu", .sequences = 0, .memory_bytes = less}).plan;
  EXPECT_EQ(std::tuple(tight.limits.sequences, tight.limits.contexts, tight.limits.context), std::tuple(8, 2, 1024));
}

}  // namespace
}  // namespace tovrin::test
