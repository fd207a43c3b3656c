#include "engine/model.h"

#include <algorithm>

#include "engine/session.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Logits = std::vector<float>;

std::shared_ptr<Model> load(const Checkpoint& checkpoint, ModelOptions options = {}) {
  options.outputs = options.batch;
  return std::make_shared<Model>(checkpoint, options);
}

Logits copy(std::span<const float> logits) { return {logits.begin(), logits.end()}; }

Logits all_logits(const std::shared_ptr<Model>& model, std::span<const Token> tokens) {
  Session session(model);
  Logits logits;
  while (!tokens.empty()) {
    const size_t count = std::min(tokens.size(), model->plan().limits.batch);
    const Chunk chunk{&session, tokens.first(count), count};
    std::ranges::copy(model->step({&chunk, 1}), std::back_inserter(logits));
    session.commit(count);
    tokens = tokens.subspan(count);
  }
  return logits;
}

bool same_bits(const Logits& a, const Logits& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

Logits cold_logits(const Checkpoint& checkpoint, std::span<const Token> tokens) {
  return copy(Session(load(checkpoint)).feed(tokens));
}

double relative_error(const Logits& actual, const Logits& expected) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual.at(i) - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

ModelShape quantizable(WeightFormat format) {
  return {.format = format, .width = 256, .feed_forward_width = 256, .heads = 4, .head_dim = 64, .window = 40};
}

TEST(Model, FloatWeightsMatchTheReference) {
  const std::vector<Token> tokens = random_tokens(90, 83);
  for (const ModelShape& shape :
       {ModelShape{.architecture = "llama"}, ModelShape{.format = WeightFormat::BF16, .window = 20},
        ModelShape{.format = WeightFormat::F16, .vocabulary = 49155},
        ModelShape{.branch_gain = 1e5F}}) {  // a residual stream past the range of fp16
    const Checkpoint checkpoint = random_checkpoint(shape);
    const auto prompt = std::span(tokens).first(shape.vocabulary > 1000 ? 5 : 90);
    const Logits expected = all_logits(load(checkpoint, {.device = "reference"}), prompt);
    for (const std::string_view isa : instruction_set_names()) {
      EXPECT_LT(relative_error(all_logits(load(checkpoint, {.cpu_isa = std::string(isa)}), prompt), expected), 1e-4)
          << isa;
    }
  }
}

TEST(Model, BitsDependOnNeitherThreadsNorBatch) {
  const std::vector<Token> tokens = random_tokens(300, 83);
  for (const ModelShape& shape :
       {ModelShape{.window = 70}, quantizable(WeightFormat::Q4_0), quantizable(WeightFormat::Q6_K)}) {
    const Checkpoint checkpoint = random_checkpoint(shape);
    for (const std::string_view name : instruction_set_names()) {
      const std::string isa(name);
      const Logits expected = all_logits(load(checkpoint, {.cpu_isa = isa, .threads = 1}), tokens);
      for (const auto& [threads, batch] : {std::pair<size_t, size_t>{2, 1}, {7, 2}, {3, 33}}) {
        EXPECT_TRUE(same_bits(
            all_logits(load(checkpoint, {.cpu_isa = isa, .threads = threads, .batch = batch}), tokens), expected))
            << isa << ", " << threads << " threads, batch " << batch;
      }
    }
  }
}

TEST(Model, ARaggedBatchGivesEachSequenceItsOwnBits) {
  const Checkpoint checkpoint = random_checkpoint({.window = 30});
  const auto model = load(checkpoint, {.threads = 4, .batch = 100, .sequences = 3});
  std::array<Session, 3> sessions{Session(model), Session(model), Session(model)};
  const std::array tokens{random_tokens(400, 83, 1), random_tokens(400, 83, 2), random_tokens(400, 83, 3)};
  std::array<Logits, 3> expected;
  for (size_t s = 0; s < 3; ++s) expected[s] = all_logits(load(checkpoint), tokens[s]);

  std::mt19937 random(1);
  for (int step = 0; step < 60; ++step) {
    std::vector<Chunk> chunks;
    Logits wanted;
    for (size_t s = 0; s < 3; ++s) {
      const size_t start = sessions[s].tokens().size();
      const size_t count = std::min<size_t>(random() % 2 == 0 ? 1 : random() % 34, 400 - start);
      chunks.push_back({&sessions[s], std::span(tokens[s]).subspan(start, count), random() % (count + 1)});
      const size_t outputs = chunks.back().outputs;
      std::ranges::copy(std::span(expected[s]).subspan((start + count - outputs) * 83, outputs * 83),
                        std::back_inserter(wanted));
    }
    ASSERT_EQ(copy(model->step(chunks)), wanted);
    for (const Chunk& chunk : chunks)
      chunk.session->commit(step % 5 == 0 ? chunk.tokens.size() / 2 : chunk.tokens.size());
  }
}

TEST(Session, EditingRegeneratingAndSwitchingMatchAColdRun) {
  const Checkpoint checkpoint = random_checkpoint({.window = 24});
  Session session(load(checkpoint, {.batch = 50}));
  std::vector<Token> prompt = random_tokens(200, 83);
  const auto reused_for = [&](const std::vector<Token>& next) {
    const size_t reused = session.reuse_prefix(next);
    EXPECT_EQ(copy(session.feed(std::span(next).subspan(reused))), cold_logits(checkpoint, next));
    return reused;
  };
  EXPECT_EQ(reused_for(prompt), 0U);
  session.snapshot();
  session.feed(random_tokens(300, 83, 2));  // a reply, far past the window

  EXPECT_EQ(reused_for(prompt), 199U);  // regenerate
  prompt.resize(600, 7);
  EXPECT_EQ(reused_for(prompt), 200U);  // a follow-up
  prompt[590] = 8;
  EXPECT_EQ(reused_for(prompt), 590U);  // an edit near the end
  prompt[70] = (prompt[70] + 1) % 83;
  EXPECT_LE(reused_for(prompt), 70U);                   // an edit behind the window
  EXPECT_EQ(reused_for(random_tokens(90, 83, 9)), 0U);  // another chat
}

TEST(Session, RefusesToPassTheContext) {
  Session session(load(random_checkpoint({}), {.context = 64}));
  EXPECT_THAT(error_of([&] { session.feed(random_tokens(65, 83)); }),
              HasSubstr("65 tokens do not fit the context of 64"));
  session.feed(random_tokens(63, 83));
  session.feed(random_tokens(1, 83));
  EXPECT_THAT(error_of([&] { session.feed(random_tokens(1, 83)); }), HasSubstr("-c"));
  EXPECT_EQ(session.tokens().size(), 64U);
}

TEST(Session, RefusesTokensOutsideTheVocabulary) {
  Session session(load(random_checkpoint({})));
  for (const Token token : {-1, 83})
    EXPECT_THAT(error_of([&] { session.feed({&token, 1}); }), HasSubstr("vocabulary of 83"));
}

TEST(Tripwire, NamesTheFirstOpThatWentWrong) {
  for (const char* device : {"cpu", "reference"}) {
    for (const float bad : {NAN, INFINITY}) {
      Checkpoint checkpoint = random_checkpoint(quantizable(WeightFormat::Q8_0));
      std::vector<float> weights(256 * 256, 0.01F);
      weights[999] = bad;
      add(checkpoint, float_tensor("blk.0.attn_output.weight", 256, weights));
      Session session(load(checkpoint, {.device = device}));
      EXPECT_THAT(error_of([&] { session.feed(random_tokens(3, 83)); }),
                  AllOf(HasSubstr("NaN"), HasSubstr("blk.0.attn_output.weight")));
      EXPECT_TRUE(session.tokens().empty());
    }
  }
}

TEST(Tripwire, SeesThroughASoftcap) {
  Checkpoint checkpoint = random_checkpoint({});
  checkpoint.settings.logit_softcap = 30;
  std::vector<float> gains(37, 1);
  gains[5] = INFINITY;
  add(checkpoint, float_tensor("output_norm.weight", 1, gains));
  for (const char* device : {"cpu", "reference"}) {
    Session session(load(checkpoint, {.device = device}));
    EXPECT_THAT(error_of([&] { session.feed(random_tokens(3, 83)); }), HasSubstr("output.weight"));
  }
}

TEST(Tripwire, NamesKeysAndValuesThatOverflowTheCache) {
  for (const char* bias : {"blk.1.attn_k.bias", "blk.1.attn_v.bias"}) {
    Checkpoint checkpoint = random_checkpoint({.architecture = "llama"});
    std::vector<float> values(20);
    values[4] = 1e5F;
    add(checkpoint, float_tensor(bias, 1, values));
    for (const char* device : {"cpu", "reference"}) {
      Session session(load(checkpoint, {.device = device}));
      EXPECT_THAT(error_of([&] { session.feed(random_tokens(3, 83)); }),
                  AllOf(HasSubstr("layer 1"), HasSubstr("fp16")));
    }
  }
}

// Token 82 is NaN.
Checkpoint checkpoint_with_a_bad_token() {
  Checkpoint checkpoint = random_checkpoint({.window = 24});
  std::vector<float> table = read_floats(checkpoint.tensors.at("token_embd.weight"));
  table.back() = NAN;
  add(checkpoint, float_tensor("token_embd.weight", 83, table));
  return checkpoint;
}

TEST(Tripwire, StopsAtTheStepThatWentWrong) {
  Session session(load(checkpoint_with_a_bad_token(), {.batch = 4}));
  std::vector<Token> tokens = random_tokens(20, 82);
  tokens[9] = 82;
  EXPECT_THAT(error_of([&] { session.feed(tokens); }), HasSubstr("token_embd.weight"));
  EXPECT_EQ(session.tokens().size(), 8U);
}

TEST(Tripwire, NaNLeftInPagesAndScratchReachesNoLaterRequest) {
  const Checkpoint checkpoint = checkpoint_with_a_bad_token();
  const std::vector<Token> tokens = random_tokens(300, 82);
  const auto model = load(checkpoint);
  for (const size_t count : {1, 3, 70, 300}) {
    EXPECT_THAT(error_of([&] { Session(model).feed(std::vector<Token>(512, 82)); }), HasSubstr("NaN"));
    const auto prompt = std::span(tokens).first(count);
    EXPECT_TRUE(same_bits(all_logits(model, prompt), all_logits(load(checkpoint), prompt)));
  }
}

TEST(Session, CancellingInsideAStepKeepsTheEarlierOnes) {
  const Checkpoint checkpoint = random_checkpoint({.layers = 4, .window = 24});
  Session session(load(checkpoint, {.batch = 100}));
  const std::vector<Token> tokens = random_tokens(200, 83);
  const auto cancel = [](std::string_view, uint64_t done, uint64_t) {
    if (done > 140) throw Cancelled();
  };
  EXPECT_THROW(session.feed(tokens, cancel), Cancelled);
  ASSERT_EQ(session.tokens().size(), 100U);
  EXPECT_EQ(copy(session.feed(std::span(tokens).subspan(100))), cold_logits(checkpoint, tokens));
}

TEST(Model, NamesAMissingMisshapenOrUnknownTensor) {
  const Checkpoint sound = random_checkpoint({});
  Checkpoint broken = sound;
  broken.tensors.erase("blk.1.ffn_up.weight");
  EXPECT_THAT(error_of([&] { load(broken); }), HasSubstr("blk.1.ffn_up.weight is missing"));
  add(broken, float_tensor("blk.1.ffn_up.weight", 2, {1, 2}));
  EXPECT_THAT(error_of([&] { load(broken); }), HasSubstr("is 2 x 1, but the model's settings call for 53 x 37"));
  broken = sound;
  add(broken, float_tensor("blk.0.attn_sinks.weight", 1, {1, 2}));
  EXPECT_THAT(error_of([&] { load(broken); }), HasSubstr("blk.0.attn_sinks.weight is no part of a gemma3 model"));
}

TEST(Plan, TakesTheLargestContextThatFits) {
  Checkpoint checkpoint = random_checkpoint({});
  checkpoint.settings.trained_context = 50000;
  EXPECT_EQ(plan_model(checkpoint, {}).limits.context, 50000U);
  const uint64_t needed = plan_model(checkpoint, {.context = 12288}).memory.total_bytes();
  EXPECT_EQ(plan_model(checkpoint, {.memory_bytes = needed}).limits.context, 12288U);
  EXPECT_EQ(plan_model(checkpoint, {.memory_bytes = needed - 1}).limits.context, 8192U);
}

TEST(Plan, RefusesWhatDoesNotFitBeforeReadingAWeight) {
  Checkpoint checkpoint = random_checkpoint({});
  for (auto& [name, tensor] : checkpoint.tensors) tensor.read_rows = [](size_t, size_t, std::byte*) { FAIL(); };
  const uint64_t needed = plan_model(checkpoint, {.context = 512, .outputs = 512}).memory.total_bytes();
  EXPECT_THAT(error_of([&] { load(checkpoint, {.memory_bytes = needed}); }), HasSubstr("It fits with -c 512"));
  EXPECT_THAT(error_of([&] { load(checkpoint, {.memory_bytes = 1000}); }),
              AllOf(HasSubstr("1000 B is available"), HasSubstr("--quantize")));
}

TEST(Plan, ChoosesOnlyKernelsThatTheInstructionSetAllows) {
  const Plan plan = plan_model(random_checkpoint({}), {.cpu_isa = "portable"});
  EXPECT_THAT(plan.kernels.names(),
              AllOf(testing::Not(testing::IsEmpty()), testing::Each(testing::StartsWith("portable "))));
}

}  // namespace
}  // namespace tovrin::test
