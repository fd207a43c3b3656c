// Whole models against the reference.
#include "formats/prediction_block.h"
#include "gpu/devices.h"

namespace tovrin::test {
namespace {

using testing::Contains;

ModelShape quantised_shape(ModelShape shape, WeightFormat format) {
  shape.format = format;
  shape.width = shape.feed_forward_width = 256;
  shape.heads = 4;
  shape.head_dim = 64;
  if (shape.experts.count > 0) shape.experts.width = shape.experts.shared_width = 256;
  shape.delta_net.value_dim = 64;
  return shape;
}

std::shared_ptr<Model> expect_right(std::unique_ptr<gpu::GpuBackend> backend, const ModelShape& shape, double tolerance,
                                    const ModelOptions& options = {.context = 256, .batch = 128}) {
  const Checkpoint checkpoint = random_checkpoint(shape);
  const std::vector<Token> tokens = random_tokens(130, shape.vocabulary);
  Notes notes;
  std::shared_ptr<Model> model = load_on(trusted(std::move(backend)), checkpoint, notes, options);
  const Logits logits = logits_in_steps(model, tokens, std::array<size_t, 5>{122, 5, 1, 1, 1});
  EXPECT_LT(relative_error(logits, reference_logits(checkpoint, tokens, options)), tolerance);
  EXPECT_TRUE(model->plan().device.gpu);
  return model;
}

TEST(GpuModel, GemmaPastItsWindow) { expect_right(open_gpu(test_adapter()), {.window = 24}, kFloatModelError); }

// With few outputs, layers that borrow their keys attend with those rows alone.
TEST(GpuModel, Gemma4WholeAndSplit) {
  const std::vector<Token> a = random_tokens(70, 290, 1);
  const std::vector<Token> b = random_tokens(9, 290, 2);
  const auto logits_of = [&](const std::shared_ptr<Model>& model) {
    Session first(model);
    Session second(model);
    const Chunk chunks[] = {{&first, a, 3}, {&second, b, 1}};
    Logits logits = copy(model->step(chunks));
    first.commit(a.size());
    std::ranges::copy(first.feed(std::span(b).first(1)), std::back_inserter(logits));
    return logits;
  };
  const std::pair<const char*, size_t> cases[] = {{"gemma4", 7}, {"gemma4", 4}, {"gemma4moe", 3}};
  for (const auto& [name, layers] : cases) {
    const Checkpoint checkpoint = open_checkpoint(data_path("models") / name);
    Notes notes;
    const auto model = load_on(trusted(open_gpu(test_adapter())), checkpoint, notes,
                               {.context = 256, .batch = 128, .sequences = 2, .gpu_layers = layers});
    const Logits expected = logits_of(load(checkpoint, {.device = "reference", .sequences = 2}));
    EXPECT_LT(relative_error(logits_of(model), expected), kFloatModelError) << name << " with " << layers;
  }
}

TEST(GpuModel, HybridWithExperts) { expect_right(open_gpu(test_adapter()), hybrid_shape(), kFloatModelError); }

TEST(GpuModel, HybridsPredictionBlockReadsItsHiddenRows) {
  std::mt19937 random(1);
  Checkpoint checkpoint = random_checkpoint(hybrid_shape());
  add_prediction_block(checkpoint, random_tensor(random, "joined", WeightFormat::F32, 37, 74, 0.2F));
  const std::vector<Token> tokens = random_tokens(5, 83);
  const auto guesses = [&](const auto& load_it) {
    Session session(load_it(checkpoint));
    Session block(load_it(prediction_block(checkpoint)));
    const Chunk chunk{&session, std::span(tokens).first(4), 3};
    session.model().step({&chunk, 1});
    const Chunk next{&block, std::span(tokens).last(3), 2, {}, session.model().hidden()};
    return copy(block.model().step({&next, 1}));
  };
  Notes notes;
  const auto on_gpu = [&](const Checkpoint& model) {
    return load_on(trusted(open_gpu(test_adapter())), model, notes, {.context = 256, .batch = 128});
  };
  const auto on_reference = [](const Checkpoint& model) { return load(model, {.device = "reference"}); };
  EXPECT_LT(relative_error(guesses(on_gpu), guesses(on_reference)), kFloatModelError);
}

TEST(GpuModel, HybridOnTheLeastDevice) {
  expect_right(open_gpu(test_adapter(), "minimal"), hybrid_shape(), kFloatModelError);
}

// Rounding to 8 bits turns a last-digit difference into a whole step now and then.
TEST(GpuModel, LlamaWithAnEightBitCache) {
  expect_right(open_gpu(test_adapter()), {.architecture = "llama", .head_dim = 42}, 0.01,
               {.context = 256, .batch = 128, .key_format = WeightFormat::Q8_0, .value_format = WeightFormat::Q8_0});
}

TEST(GpuModel, ResidualStreamBeyondFp16) {
  ModelShape shape = quantised_shape({}, WeightFormat::Q4_0);
  shape.branch_gain = 1e5F;
  expect_right(open_gpu(test_adapter()), shape, kRoundedModelError);
}

TEST(GpuModel, QuantisedOnPlayedDevices) {
  const std::pair<const char*, WeightFormat> cases[] = {
      {"rx6800xt", WeightFormat::IQ3_XXS}, {"adreno740", WeightFormat::Q4_K}, {"mali-g720", WeightFormat::Q8_0}};
  for (const auto& [played, format] : cases) {
    SCOPED_TRACE(played);
    gpu::Adapter adapter = test_adapter();
    adapter.profile.gpu->kind = GpuKind::kIntegrated;  // for a real GPU's shapes
    expect_right(open_gpu(adapter, played), quantised_shape({.architecture = "qwen3", .layers = 1}, format),
                 kRoundedModelError);
  }
}

TEST(GpuModel, SmallBuffersAndGridsChangeNothing) {
  gpu::Adapter adapter = test_adapter();
  adapter.profile.gpu->buffer_bytes = 1 << 20;
  adapter.profile.gpu->groups = 7;
  ModelShape shape = hybrid_shape();
  shape.experts.width = 1201;  // a stack of 1.2 MiB
  shape.vocabulary = 7919;     // and so is the table
  const Checkpoint checkpoint = random_checkpoint(shape);
  const std::vector<Token> tokens = random_tokens(20, shape.vocabulary);
  Notes notes;
  const auto model =
      load_on(trusted(open_gpu(adapter)), checkpoint, notes, {.context = 64, .batch = 12, .may_cut_steps = true});
  EXPECT_FALSE(model->plan().host);
  EXPECT_LT(relative_error(all_logits(model, tokens), reference_logits(checkpoint, tokens)), kFloatModelError);
}

TEST(GpuModel, SharesLayersWithTheCpu) {
  const auto model = expect_right(open_gpu(test_adapter()), hybrid_shape(), kFloatModelError,
                                  {.context = 256, .batch = 128, .gpu_layers = 2});
  EXPECT_TRUE(model->plan().host);
}

TEST(GpuModel, LeavesExpertsToTheCpu) {
  const ModelShape shape = hybrid_shape();
  ModelOptions options{.context = 256, .batch = 128, .outputs = 128, .snapshots = 1};
  gpu::Adapter adapter = test_adapter();
  adapter.profile.memory_bytes =
      PlannedModel(random_checkpoint(shape), options, open_gpu(adapter)).plan.memory.total_bytes() - 100'000;
  const auto model = expect_right(open_gpu(adapter), shape, kFloatModelError, options);
  ASSERT_TRUE(model->plan().host);
  EXPECT_THAT(model->plan().host->kernels.chosen, Contains(testing::Field(&Kernel::op, OpKind::kExperts)));
}

TEST(GpuModel, RaggedStepsAndRewinds) {
  const Checkpoint checkpoint = random_checkpoint(hybrid_shape());
  const std::vector<Token> a = random_tokens(75, 83, 1);
  const std::vector<Token> b = random_tokens(12, 83, 2);
  Notes notes;
  const auto model =
      load_on(trusted(open_gpu(test_adapter())), checkpoint, notes, {.context = 256, .batch = 128, .sequences = 2});
  Session first(model);
  Session second(model);
  first.snapshot(40);
  first.feed(random_tokens(75, 83, 1));
  ASSERT_EQ(first.rewind(50), 40);
  second.feed(std::span(b).first(11));

  const Chunk chunks[] = {{&second, std::span(b).last(1), 1}, {&first, std::span(a).subspan(40), 1}};
  Logits expected = cold_logits(checkpoint, b);
  std::ranges::copy(cold_logits(checkpoint, a), std::back_inserter(expected));
  EXPECT_LT(relative_error(copy(model->step(chunks)), expected), kFloatModelError);
}

}  // namespace
}  // namespace tovrin::test
