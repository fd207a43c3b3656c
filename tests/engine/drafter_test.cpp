#include <numeric>

#include "engine/drafter_loading.h"
#include "engine/generation.h"
#include "engine/logits.h"
#include "formats/prediction_block.h"
#include "formats/tensor_views.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

std::vector<float> normed(std::span<const float> row, const Tensor& gain) {
  double squares = 0;
  for (const float value : row) squares += value * value;
  std::vector<float> result = read_floats(gain);
  for (size_t i = 0; i < row.size(); ++i) {
    result[i] *= static_cast<float>(row[i] / std::sqrt(squares / static_cast<double>(row.size()) + 1e-6));
  }
  return result;
}

// Of a matrix with each row in turn.
std::vector<float> products(const Tensor& matrix, std::span<const float> rows) {
  const std::vector<float> weights = read_floats(matrix);
  std::vector<float> result;
  for (; !rows.empty(); rows = rows.subspan(matrix.columns)) {
    for (size_t r = 0; r < matrix.rows; ++r) {
      const std::span<const float> row = std::span(weights).subspan(r * matrix.columns, matrix.columns);
      result.push_back(std::inner_product(row.begin(), row.end(), rows.begin(), 0.0F));
    }
  }
  return result;
}

Logits block_logits(const Checkpoint& checkpoint, std::span<const Token> tokens, std::span<const float> hidden) {
  Session session(load(prediction_block(checkpoint)));
  const Chunk chunk{&session, tokens, tokens.size(), {}, hidden};
  return copy(session.model().step({&chunk, 1}));
}

TEST(PredictionBlock, HiddenRowsAreWhatTheHeadReads) {
  const Checkpoint checkpoint = random_checkpoint(hybrid_shape());
  const auto model = load(checkpoint);
  const Logits logits = all_logits(model, random_tokens(9, 83));
  EXPECT_LT(relative_error(products(checkpoint.tensors.at("output.weight"), model->hidden()), logits), 1e-5);
}

// It is a model of one layer, whose embeddings are eh_proj times the two normed rows joined.
TEST(PredictionBlock, FollowsItsFormula) {
  constexpr size_t kWidth = 37;
  std::mt19937 random(1);
  Checkpoint checkpoint = random_checkpoint(hybrid_shape());
  const Tensor projection = random_tensor(random, "joined", WeightFormat::F32, kWidth, 2 * kWidth, 0.2F);
  add_prediction_block(checkpoint, projection);
  const std::vector<Token> tokens = random_tokens(83, 83);
  const std::vector<float> hidden = random_floats(random, 83 * kWidth, 3);

  Checkpoint plain = prediction_block(checkpoint);
  std::vector<float> joined;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const Tensor embedding = row_range(plain.tensors.at("token_embd.weight"), static_cast<size_t>(tokens[i]), 1);
    std::ranges::copy(normed(read_floats(embedding), plain.tensors.at("blk.0.nextn.enorm.weight")),
                      std::back_inserter(joined));
    std::ranges::copy(
        normed(std::span(hidden).subspan(i * kWidth, kWidth), plain.tensors.at("blk.0.nextn.hnorm.weight")),
        std::back_inserter(joined));
  }
  plain.settings.architecture = "qwen35moe";
  std::erase_if(plain.tensors, [](const auto& entry) { return entry.first.starts_with("blk.0.nextn."); });
  add(plain, float_tensor("token_embd.weight", 83, products(projection, joined)));
  std::vector<Token> rows(83);
  std::iota(rows.begin(), rows.end(), 0);
  EXPECT_LT(relative_error(block_logits(checkpoint, tokens, hidden), all_logits(load(plain), rows)), 1e-3);
}

// llama.cpp's converter made the file from the folder.
TEST(PredictionBlock, IsTheSameInAFolderAndItsGguf) {
  const Checkpoint folder = open_checkpoint(data_path("models/qwen35moe"));
  const TensorMap expected = prediction_block(open_checkpoint(data_path("models/qwen35moe.gguf"))).tensors;
  const TensorMap tensors = prediction_block(folder).tensors;
  ASSERT_EQ(tensors.size(), expected.size());
  for (const auto& [name, tensor] : expected) EXPECT_EQ(read_floats(tensors.at(name)), read_floats(tensor)) << name;
  EXPECT_NE(load_prediction_block(folder, *load(folder), {}), nullptr);
  EXPECT_FALSE(open_checkpoint(data_path("models/qwen35.gguf")).read_prediction_block);
}

TEST(PredictionBlock, ThatIsDamagedOrTooLargeCostsOnlyANote) {
  Checkpoint checkpoint = random_checkpoint(hybrid_shape());
  std::string note;
  const ModelOptions options{.notify = [&](std::string_view message) { note = message; }};
  const auto model = load(checkpoint, {.context = 64});
  add_prediction_block(checkpoint, float_tensor("joined", 1, {1}));
  EXPECT_EQ(load_prediction_block(checkpoint, *model, options), nullptr);
  EXPECT_THAT(note, testing::HasSubstr("joined has 1 columns"));

  add_prediction_block(checkpoint, float_tensor("joined", 37, std::vector<float>(size_t{37} * 74)));
  const auto crowded = load(checkpoint, {.context = 64, .memory_bytes = model->plan().memory.total_bytes() + 1000});
  EXPECT_EQ(load_prediction_block(checkpoint, *crowded, options), nullptr);
  EXPECT_THAT(note, testing::HasSubstr("too little memory"));
}

// The target's steps are said to take so long that no real time counts beside them.
Reply drafted_reply(const std::shared_ptr<Model>& model, const std::shared_ptr<Drafter>& drafter) {
  const TextAssets assets = open_text_assets(data_path("models/llama"));
  const Prompt prompt{random_tokens(30, 301)};
  const GenerationSettings settings{.sampler = {.temperature = 0.2F, .frequency_penalty = 0.02F, .seed = 3},
                                    .max_tokens = 150,
                                    .stop_loops = false,
                                    .alternatives = 1,
                                    .ignore_end = true};
  Session session(model);
  const Reply expected = generate(session, assets, prompt, settings);
  session.rewind(0);

  Generation generation(assets, prompt, settings, 301, 1024);
  Draft draft(drafter, prompt.tokens.size());
  Reply reply;
  generation.accept(session.feed(prompt.tokens), reply);
  StepCosts costs(false);
  costs.record(1, 1e6);
  for (size_t used = 1; !generation.finish_reason();) {
    draft.observe(*model, 0, used);
    std::vector<Token> context(session.tokens().begin(), session.tokens().end());
    context.push_back(generation.last_token());
    std::vector<Token> tokens{context.back()};
    StepLoad step;
    draft.guess(context, costs, step, 15, tokens);
    reply.drafted_tokens += tokens.size() - 1;
    const Chunk chunk{&session, tokens, tokens.size()};
    const std::span<const float> logits = model->step({&chunk, 1});
    used = 0;
    do {
      generation.accept(logits.subspan(used++ * 301, 301), reply);
    } while (!generation.finish_reason() && used < tokens.size() && generation.last_token() == tokens[used]);
    reply.accepted_tokens += used - 1;
    session.commit(used);
  }
  EXPECT_TRUE(
      std::ranges::equal(reply.scores, expected.scores, {}, &ScoredToken::alternatives, &ScoredToken::alternatives));
  return reply;
}

// The model drafts for itself, so only the sampler makes guesses fail.
TEST(Drafter, ADraftModelSavesStepsAndChangesNothing) {
  for (ModelShape shape : {ModelShape{.window = 24}, hybrid_shape()}) {
    shape.vocabulary = 301;
    const Checkpoint checkpoint = random_checkpoint(shape);
    const auto model = load(checkpoint, {.batch = 20});
    const Reply reply = drafted_reply(model, load_draft_model(checkpoint, *model, {}));
    EXPECT_GT(reply.accepted_tokens, 40U);
    EXPECT_GT(reply.drafted_tokens, reply.accepted_tokens + 10);
  }
}

TEST(Drafter, OneThatIsNeverRightIsNeverFollowed) {
  const auto model = load(random_checkpoint({.vocabulary = 301}));
  const Checkpoint stranger = random_checkpoint({.architecture = "llama", .vocabulary = 290});
  EXPECT_EQ(drafted_reply(model, load_draft_model(stranger, *model, {})).drafted_tokens, 0U);
}

// The layers are so faint that a token mostly follows from the last, and this block passes that token on.
TEST(Drafter, APredictionBlockSavesStepsAndChangesNothing) {
  ModelShape shape = hybrid_shape();
  shape.vocabulary = 301;
  Checkpoint checkpoint = random_checkpoint(shape);
  for (auto& [name, tensor] : checkpoint.tensors) {
    const bool ends_branch = name.find("_out") != std::string::npos || name.find("ffn_down") != std::string::npos;
    if (ends_branch) tensor = transformed(tensor, [](float weight) { return weight / 200; });
  }
  add_prediction_block(checkpoint, float_tensor("joined", 1, {1}));
  const std::vector<float> gains = read_floats(checkpoint.read_prediction_block({}).at("blk.0.nextn.enorm.weight"));
  std::vector<float> projection(size_t{37} * 74);
  for (size_t i = 0; i < 37; ++i) projection[i * 74 + i] = 1 / gains[i];
  add_prediction_block(checkpoint, float_tensor("joined", 37, projection));
  const auto model = load(checkpoint);
  const Reply reply = drafted_reply(model, load_prediction_block(checkpoint, *model, {}));
  EXPECT_GT(reply.accepted_tokens, 40U);
  EXPECT_GT(reply.drafted_tokens, reply.accepted_tokens + 10);
}

}  // namespace
}  // namespace tovrin::test
