#include "engine/generation.h"
#include "engine/logits.h"
#include "engine/speculator.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

// The time that `reply` takes, in steps of one row, on a device where each further row costs `slope` of the first.
double simulated_time(const std::vector<Token>& prompt, const std::vector<Token>& reply, double slope) {
  StepCosts costs(false);
  Speculator speculator(prompt);
  double time = 0;
  for (size_t done = 0; done < reply.size();) {
    StepLoad load;
    std::vector<Token> guesses;
    speculator.guess(costs, load, reply.size() - done - 1, guesses);
    const double seconds = 1 + slope * static_cast<double>(guesses.size());
    costs.record(load.rows, seconds);
    time += seconds;
    const size_t end = done + common_prefix(guesses, std::span(reply).subspan(done)) + 1;
    while (done < end) speculator.push(reply[done++]);
  }
  return time;
}

TEST(Speculation, PaysOnACopyWithEdits) {
  const std::vector<Token> prompt = random_tokens(600, 5000);
  std::vector<Token> reply = prompt;
  for (size_t i = 40; i < reply.size(); i += 40) reply[i] = 1;
  EXPECT_LT(simulated_time(prompt, reply, 0.15), 600 / 2.0);
}

TEST(Speculation, BacksOffWhereGuessesFailOrRowsAreDear) {
  const std::vector<Token> prompt = random_tokens(2000, 6, 1);  // with matches everywhere, that mean nothing
  EXPECT_LT(simulated_time(prompt, random_tokens(2000, 6, 2), 0.3), 2000 * 1.03);
  EXPECT_LT(simulated_time(prompt, prompt, 1.0), 2000 * 1.03);
}

// Guesses come from a prompt that holds the model's own reply with a fault in every ninth token, so some fail midway.
TEST(Speculation, AnyGuessesLeaveTheSameReplyAndState) {
  const TextAssets assets = open_text_assets(data_path("models/llama"));
  for (ModelShape shape : {ModelShape{.window = 24}, hybrid_shape()}) {
    shape.vocabulary = 301;
    const Checkpoint checkpoint = random_checkpoint(shape);
    GenerationSettings settings{
        .sampler = {.seed = 3}, .max_tokens = 150, .stop_loops = false, .alternatives = 2, .ignore_end = true};
    const Prompt prompt{random_tokens(30, 301)};
    Session plain(load(checkpoint));
    const Reply expected = generate(plain, assets, prompt, settings);

    Prompt hints{{plain.tokens().begin(), plain.tokens().end()}};
    for (size_t i = 0; i < hints.tokens.size(); i += 9) hints.tokens[i] = 0;
    settings.speculate = true;
    Generation generation(assets, hints, settings, 301, 1024);
    Session session(load(checkpoint));
    Reply reply;
    generation.accept(session.feed(prompt.tokens), reply);
    StepCosts free_rows(false);
    for (size_t rows = 1; rows <= 16; ++rows) free_rows.record(rows, 1 / static_cast<double>(rows));
    while (!generation.finish_reason()) {
      StepLoad step;
      const std::span<const Token> tokens = generation.next_tokens(free_rows, step, 16);
      const Chunk chunk{&session, tokens, tokens.size()};
      session.commit(generation.accept(session.model().step({&chunk, 1}), reply));
    }
    EXPECT_GT(reply.accepted_tokens, 50U);
    EXPECT_GT(reply.drafted_tokens, reply.accepted_tokens + 50);
    EXPECT_EQ(reply.text, expected.text);
    EXPECT_TRUE(
        std::ranges::equal(reply.scores, expected.scores, {}, &ScoredToken::alternatives, &ScoredToken::alternatives));
    const Token next = 1;
    EXPECT_EQ(copy(session.feed({&next, 1})), copy(plain.feed({&next, 1})));
  }
}

TEST(Scores, AreTheModelsOwnWhateverTheBias) {
  const TextAssets assets = open_text_assets(data_path("models/llama"));
  Generation generation(assets, {{1}}, {.sampler = {.temperature = 0}, .alternatives = 2, .logit_bias = {{0, 9.0F}}}, 3,
                        9);
  Reply reply;
  generation.accept(std::vector{5 + std::log(0.1F), 5 + std::log(0.6F), 5 + std::log(0.3F)}, reply);
  const auto near = [](float probability) { return testing::FloatNear(std::log(probability), 1e-5F); };
  EXPECT_EQ(reply.scores.at(0).token, 0);
  EXPECT_THAT(reply.scores[0].logprob, near(0.1F));
  EXPECT_THAT(reply.scores[0].alternatives,
              testing::ElementsAre(testing::Pair(1, near(0.6F)), testing::Pair(2, near(0.3F))));
}

}  // namespace
}  // namespace tovrin::test
