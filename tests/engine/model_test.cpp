#include "engine/model.h"

#include <algorithm>

#include "engine/logits.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

ModelShape quantizable(WeightFormat format) {
  return {.format = format, .width = 256, .feed_forward_width = 256, .heads = 4, .head_dim = 64, .window = 40};
}

ModelShape quantizable_hybrid() {
  return {.architecture = "qwen35moe",
          .format = WeightFormat::Q8_0,
          .width = 64,
          .heads = 4,
          .head_dim = 40,
          .experts = {.count = 6, .used = 2, .width = 32, .shared_width = 32},
          .delta_net = {.key_heads = 2, .value_heads = 4, .key_dim = 16, .value_dim = 24, .taps = 4}};
}

TEST(Model, FloatWeightsMatchTheReference) {
  const std::vector<Token> tokens = random_tokens(90, 83);
  for (const ModelShape& shape :
       {ModelShape{.architecture = "llama"}, ModelShape{.format = WeightFormat::BF16, .window = 20},
        ModelShape{.format = WeightFormat::F16, .vocabulary = 49155}, hybrid_shape(),
        ModelShape{.architecture = "qwen3moe", .experts = {5, 2, 21}},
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
  for (const ModelShape& shape : {ModelShape{.window = 70}, quantizable(WeightFormat::Q4_0),
                                  quantizable(WeightFormat::Q6_K), hybrid_shape(), quantizable_hybrid()}) {
    const Checkpoint checkpoint = random_checkpoint(shape);
    const WeightFormat cache = shape.format == WeightFormat::Q8_0 ? WeightFormat::Q8_0 : WeightFormat::F16;
    for (const std::string_view name : instruction_set_names()) {
      const std::string isa(name);
      const Logits expected = all_logits(
          load(checkpoint, {.cpu_isa = isa, .threads = 1, .key_format = cache, .value_format = cache}), tokens);
      for (const auto& [threads, batch] : {std::pair<size_t, size_t>{2, 1}, {7, 2}, {3, 33}}) {
        EXPECT_TRUE(same_bits(
            all_logits(
                load(checkpoint,
                     {.cpu_isa = isa, .threads = threads, .batch = batch, .key_format = cache, .value_format = cache}),
                tokens),
            expected))
            << isa << ", " << threads << " threads, batch " << batch;
      }
    }
  }
}

void expect_own_bits_in_ragged_batches(const Checkpoint& checkpoint) {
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

TEST(Model, ARaggedBatchGivesEachSequenceItsOwnBits) {
  expect_own_bits_in_ragged_batches(random_checkpoint({.window = 30}));
  expect_own_bits_in_ragged_batches(random_checkpoint(hybrid_shape()));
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

TEST(Tripwire, SeesThroughGatesRoutersAndTheEightBitCache) {
  for (const auto& [name, op] : {std::pair{"blk.0.ssm_dt.bias", "delta_net of layer 0"},
                                 {"blk.0.ssm_a", "delta_net of layer 0"},
                                 {"blk.0.ssm_conv1d.weight", "delta_net of layer 0"},
                                 {"blk.0.ssm_beta.weight", "blk.0.ssm_beta.weight"},
                                 {"blk.0.ffn_gate_inp.weight", "blk.0.ffn_gate_inp.weight"},
                                 {"blk.0.ffn_gate_inp_shexp.weight", "blk.0.ffn_gate_inp_shexp.weight"},
                                 {"blk.1.attn_q_gate.weight", "blk.1.attn_q_gate.weight"},
                                 {"blk.1.attn_k.weight", "blk.1.attn_k.weight"},
                                 {"blk.1.attn_v.weight", "blk.1.attn_v.weight"}}) {
    for (const float bad : {NAN, INFINITY, -INFINITY}) {
      Checkpoint checkpoint = random_checkpoint(hybrid_shape());
      std::vector<float> weights = read_floats(checkpoint.tensors.at(name));
      weights[3] = bad;
      add(checkpoint, float_tensor(name, checkpoint.tensors.at(name).rows, weights));
      for (const char* device : {"cpu", "reference"}) {
        SCOPED_TRACE(fmt::format("{} in {} on {}", bad, name, device));
        Session session(
            load(checkpoint, {.device = device, .key_format = WeightFormat::Q8_0, .value_format = WeightFormat::Q8_0}));
        EXPECT_THAT(error_of([&] { session.feed(random_tokens(3, 83)); }), HasSubstr(op));
      }
    }
  }
}

// Token 82 is NaN.
Checkpoint checkpoint_with_a_bad_token(const ModelShape& shape = {.window = 24}) {
  Checkpoint checkpoint = random_checkpoint(shape);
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

TEST(Tripwire, NaNLeftInPagesSlotsAndScratchReachesNoLaterRequest) {
  const std::vector<Token> tokens = random_tokens(300, 82);
  for (const Checkpoint& checkpoint : {checkpoint_with_a_bad_token(), checkpoint_with_a_bad_token(hybrid_shape())}) {
    const auto model = load(checkpoint);
    for (const size_t count : {1, 3, 70, 300}) {
      EXPECT_THAT(error_of([&] { Session(model).feed(std::vector<Token>(512, 82)); }), HasSubstr("NaN"));
      const auto prompt = std::span(tokens).first(count);
      EXPECT_TRUE(same_bits(all_logits(model, prompt), all_logits(load(checkpoint), prompt)));
    }
  }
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

TEST(Plan, CountsASlotForEachSnapshotAndTwoMore) {
  const Checkpoint checkpoint = random_checkpoint(hybrid_shape());
  const auto plan_for = [&](size_t sequences, size_t snapshots) {
    return plan_model(checkpoint,
                      {.device = "reference", .context = 64, .sequences = sequences, .snapshots = snapshots});
  };
  const size_t slot_bytes = 2 * (4 * 9 * 11 + 3 * 80) * sizeof(float);
  const size_t page_bytes = 64 * 2 * 2 * 10 * sizeof(uint16_t);
  EXPECT_EQ(plan_for(3, 5).memory.state_bytes, 3 * (7 * slot_bytes + page_bytes));
  EXPECT_EQ(plan_for(1, 0).limits.snapshots, 16U);
}

TEST(Plan, RefusesWhatDoesNotFitBeforeReadingAWeight) {
  Checkpoint checkpoint = random_checkpoint({});
  for (auto& [name, tensor] : checkpoint.tensors) tensor.read_rows = [](size_t, size_t, std::byte*) { FAIL(); };
  const uint64_t needed = plan_model(checkpoint, {.context = 512, .outputs = 512}).memory.total_bytes();
  EXPECT_THAT(error_of([&] { load(checkpoint, {.memory_bytes = needed}); }), HasSubstr("It fits with -c 512"));
  EXPECT_THAT(error_of([&] { load(checkpoint, {.memory_bytes = 1000}); }),
              AllOf(HasSubstr("1000 B is available"), HasSubstr("--quantize")));
}

TEST(Plan, AdvisesASmallerBatchAndThenFewerSnapshots) {
  const Checkpoint checkpoint = random_checkpoint(hybrid_shape());
  for (const auto& [snapshots, advice] : {std::pair(3U, "-c 256 -b 64"), std::pair(1U, "-c 256 -b 64 --snapshots 1")}) {
    const Plan plan = plan_model(checkpoint, {.context = 256, .batch = 64, .outputs = 64, .snapshots = snapshots});
    EXPECT_THAT(error_of([&] { load(checkpoint, {.memory_bytes = plan.memory.total_bytes()}); }),
                testing::EndsWith(advice));
  }
}

TEST(Plan, ChoosesOnlyKernelsThatTheInstructionSetAllows) {
  const Plan plan = plan_model(random_checkpoint({}), {.cpu_isa = "portable"});
  EXPECT_THAT(plan.kernels.names(),
              AllOf(testing::Not(testing::IsEmpty()), testing::Each(testing::StartsWith("portable "))));
}

}  // namespace
}  // namespace tovrin::test
