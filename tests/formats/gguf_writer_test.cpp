#include "formats/gguf_writer/gguf_writer.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "base/json.h"
#include "formats/gguf/gguf_file.h"
#include "formats/gguf/gguf_tensors.h"
#include "formats/stream_importance.h"
#include "support/random_model.h"
#include "support/support.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::test {
namespace {

class GgufWriting : public testing::Test {
 protected:
  void open(const std::string& name) {
    model_ = open_checkpoint(data_path("models/" + name));
    text_ = read_text_source(data_path("models/" + name));
  }

  // Beside an embedding of the same size.
  void use_text(const std::filesystem::path& path) {
    open("qwen3");
    text_ = read_text_source(path);
    resize_embedding(text_.tokenizer.vocabulary.size());
  }

  void resize_embedding(size_t rows) {
    add(model_, float_tensor("token_embd.weight", rows, std::vector<float>(rows * model_.settings.width)));
  }

  std::filesystem::path write() {
    warnings_.clear();
    const GgufWriter writer(model_, text_, *find_recipe("F32"), [&](std::string_view line) { warnings_ += line; });
    const std::filesystem::path path = folder_.path() / "written.gguf";
    OutputFile file(path);
    ThreadPool pool(2);
    writer.write(file, pool);
    file.finish();
    EXPECT_EQ(file_size(path), writer.file_bytes());
    return path;
  }

  static Json tokenizer_data(const std::string& name) {
    return parse_json(read_file(data_path("tokenizers/" + name), 1 << 20));
  }

  // For each of the texts that the expectations cover.
  static std::vector<std::string> ids_from(const std::filesystem::path& path, Tokenizer::Options options) {
    const std::shared_ptr<const Tokenizer> tokenizer = open_text_assets(path).tokenizer;
    const Json data = tokenizer_data("cases.json");
    std::vector<std::string> ids;
    for (const Json& text : data["texts"]) {
      ids.push_back(fmt::format("{}", fmt::join(tokenizer->encode(text.get<std::string>(), options), " ")));
    }
    return ids;
  }

  TemporaryFolder folder_;
  Checkpoint model_;
  TextSource text_;
  std::string warnings_;
};

// Both files are compared as they are stored, so no quirk of our reader can cancel one of the writer.
TEST_F(GgufWriting, StoresWhatLlamaCppsConverterDoes) {
  for (const std::string name :
       {"llama", "qwen2", "qwen3", "qwen3moe", "qwen35", "qwen35moe", "gemma3", "gemma4", "gemma4moe"}) {
    SCOPED_TRACE(name);
    open(name);
    const GgufFile ours(write());
    const GgufFile theirs(data_path("models/" + name + ".gguf"));
    std::vector<FileStamp> files;
    const TensorMap our_tensors = read_gguf_tensors(ours, files);
    const TensorMap their_tensors = read_gguf_tensors(theirs, files);
    for (const GgufFile::TensorEntry& entry : theirs.tensors()) {
      if (entry.name.starts_with(fmt::format("blk.{}.", model_.settings.layers))) continue;  // the prediction block
      if (entry.name.ends_with("gate_up_exps.weight")) continue;  // We write its halves, which llama.cpp reads too.
      const auto written = std::ranges::find(ours.tensors(), entry.name, &GgufFile::TensorEntry::name);
      ASSERT_NE(written, ours.tensors().end()) << entry.name;
      std::vector<uint64_t> dimensions = entry.dimensions;
      if (dimensions.size() > 1 && dimensions.back() == 1) dimensions.pop_back();
      EXPECT_EQ(written->dimensions, dimensions) << entry.name;
      EXPECT_THAT(read_floats(our_tensors.at(entry.name)),
                  testing::Pointwise(testing::FloatNear(1e-6F), read_floats(their_tensors.at(entry.name))))
          << entry.name;
    }
    if (name.starts_with("gemma4")) continue;  // Its tokenizer is written as Gemma 3's is, with scores for merges.
    for (const char* key : {"tokenizer.ggml.tokens", "tokenizer.ggml.merges"}) {
      EXPECT_EQ(ours.find<std::vector<std::string>>(key), theirs.find<std::vector<std::string>>(key)) << key;
    }
    for (const char* key : {"tokenizer.ggml.model", "tokenizer.ggml.pre", "tokenizer.chat_template"}) {
      EXPECT_EQ(ours.find<std::string>(key), theirs.find<std::string>(key)) << key;
    }
    EXPECT_EQ(ours.get<std::vector<int64_t>>("tokenizer.ggml.token_type"),
              theirs.get<std::vector<int64_t>>("tokenizer.ggml.token_type"));
    EXPECT_EQ(ours.get<int64_t>("tokenizer.ggml.eos_token_id"), theirs.get<int64_t>("tokenizer.ggml.eos_token_id"));
    EXPECT_EQ(warnings_.empty(), !name.starts_with("qwen35")) << warnings_;  // Their delta nets have odd sizes.
  }
}

TEST_F(GgufWriting, KeepsIrregularLayersAndYarn) {
  open("gemma3");
  model_.settings.windows = {0, 24, 24, 0, 24, 0, 0};
  EXPECT_EQ(open_checkpoint(write()).settings.windows, model_.settings.windows);

  open("qwen2");
  model_.settings.rope.magnitude = 1.5F;
  model_.settings.rope.yarn.beta_fast = 16;
  const RopeSettings rope = open_checkpoint(write()).settings.rope;
  EXPECT_FLOAT_EQ(rope.magnitude, 1.5F);
  EXPECT_EQ(std::tuple(rope.yarn.factor, rope.yarn.original_context, rope.yarn.beta_fast), std::tuple(4, 400, 16));
  EXPECT_THAT(warnings_, testing::HasSubstr("--yarn-beta-fast 16"));
}

TEST_F(GgufWriting, MovesAnUnusualAttentionScaleIntoTheQueries) {
  open("llama");
  model_.settings.attention_scale *= 2;
  const Checkpoint written = open_checkpoint(write());
  EXPECT_FLOAT_EQ(written.settings.attention_scale * 2, model_.settings.attention_scale);
  for (const char* name : {"blk.1.attn_q.weight", "blk.1.attn_q.bias"}) {
    std::vector<float> doubled = read_floats(model_.tensors.at(name));
    for (float& weight : doubled) weight *= 2;
    EXPECT_EQ(read_floats(written.tensors.at(name)), doubled);
  }
}

TEST_F(GgufWriting, NamesWhatGgufCannotState) {
  open("llama");
  model_.settings.windows = {8, 8};
  write();
  EXPECT_THAT(warnings_, testing::HasSubstr("past 8 tokens"));

  open("qwen3moe");
  model_.settings.experts.normalize = false;
  EXPECT_FALSE(open_checkpoint(write()).settings.experts.normalize);
  EXPECT_THAT(warnings_, testing::HasSubstr("llama.cpp does not support"));
  model_.settings.is_dense = {true, false};
  EXPECT_THAT(error_of([&] { write(); }), testing::HasSubstr("layers without experts"));

  open("qwen3");
  model_.settings.rope.divisors.assign(12, 1);
  model_.settings.rope.divisors.back() = 8;
  EXPECT_THAT(error_of([&] { write(); }), testing::HasSubstr("RoPE scaling"));
}

TEST_F(GgufWriting, StatesThatGemma4HasNoSoftCap) {
  open("gemma4moe");
  const std::filesystem::path path = write();
  EXPECT_EQ(GgufFile(path).find<double>("gemma4.final_logit_softcapping"), 0.0);
  EXPECT_EQ(open_checkpoint(path).settings.logit_softcap, 0);
}

TEST_F(GgufWriting, SaysWhenLlamaCppWouldBorrowTheWrongCache) {
  const auto is_noted = [&](std::vector<size_t> windows) {
    open("gemma4");  // whose last three layers borrow
    model_.settings.windows = std::move(windows);
    write();
    return warnings_.find("order of sliding and full layers") != std::string::npos;
  };
  EXPECT_FALSE(is_noted({8, 0, 8, 0, 8, 8, 0}));
  EXPECT_FALSE(is_noted({8, 8, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(is_noted({8, 8, 0, 0, 8, 0, 0}));
  EXPECT_TRUE(is_noted({8, 0, 0, 8, 8, 8, 0}));
  EXPECT_TRUE(is_noted({0, 0, 0, 0, 0, 0, 0}));
}

TEST_F(GgufWriting, GivesHuggingFacesIdsOrSaysThatItCannot) {
  const std::set<std::string> refused{"digits_after_bytes", "prefix_space", "behaviors", "oniguruma"};
  const Json data = tokenizer_data("cases.json");
  for (const auto& entry : data["cases"].items()) {
    SCOPED_TRACE(entry.key());
    Json document = tokenizer_data(entry.value()["base"].get<std::string>() + ".json");
    document.merge_patch(entry.value());
    use_text(folder_.write("source/tokenizer.json", document.dump()));
    if (refused.contains(entry.key())) {
      EXPECT_THAT(error_of([&] { write(); }), testing::HasSubstr("pre-tokenizer"));
    } else if (const std::filesystem::path path = write(); entry.value().contains("gguf_pre")) {
      EXPECT_EQ(warnings_, "");
      EXPECT_EQ(GgufFile(path).get<std::string>("tokenizer.ggml.pre"), entry.value()["gguf_pre"][0].get<std::string>());
      EXPECT_EQ(ids_from(path, {.parse_control = true}), entry.value()["ids"].get<std::vector<std::string>>());
    } else {
      EXPECT_THAT(warnings_, testing::HasSubstr("other token ids"));
    }
  }
}

TEST_F(GgufWriting, GivesSentencePiecesIdsFromScoresAndFromMerges) {
  use_text(data_path("tokenizers/sentencepiece.gguf"));
  EXPECT_EQ(ids_from(write(), {}), tokenizer_data("cases.json")["sentencepiece"].get<std::vector<std::string>>());
  EXPECT_EQ(warnings_, "");

  open("gemma3");  // The converter took its scores from SentencePiece's own file.
  EXPECT_EQ(ids_from(write(), {}), ids_from(data_path("models/gemma3.gguf"), {}));
}

// As tiktoken's ranks are.
TEST_F(GgufWriting, MakesMergesOfAByteLevelVocabularysScores) {
  open("qwen2");
  text_.tokenizer.bpe.merges.clear();
  for (size_t id = 0; id < text_.tokenizer.vocabulary.size(); ++id) {
    text_.tokenizer.bpe.scores.push_back(-static_cast<float>(id));
  }
  const std::string text = "the rain in the north, and the assistant answers there";
  const std::vector<Token> expected = Tokenizer(text_.tokenizer).encode(text, {});
  ASSERT_LT(expected.size(), text.size() * 2 / 3);
  EXPECT_EQ(open_text_assets(write()).tokenizer->encode(text, {}), expected);
}

TEST_F(GgufWriting, FitsTheVocabularyToTheEmbedding) {
  open("qwen3");
  const size_t tokens = text_.tokenizer.vocabulary.size();
  text_.tokenizer.vocabulary.add("a");  // a second one
  resize_embedding(tokens + 5);
  const auto spellings = GgufFile(write()).get<std::vector<std::string>>("tokenizer.ggml.tokens");
  EXPECT_EQ(std::set(spellings.begin(), spellings.end()).size(), tokens + 5);

  resize_embedding(tokens);
  EXPECT_EQ(open_text_assets(write()).tokenizer->size(), tokens);
  EXPECT_THAT(warnings_, testing::HasSubstr("the last 1 "));
  resize_embedding(5000);
  EXPECT_THAT(error_of([&] { write(); }), testing::HasSubstr("different models"));
}

TEST_F(GgufWriting, KeepsTemplatesEndTokensAndTheSampler) {
  open("llama");
  text_.chat_templates["tool_use"] = "tools";
  text_.end_tokens = {7, 9, 7, 100000};
  text_.sampler = {.temperature = 0, .top_k = 0, .top_p = 0.5F, .min_p = 0.25F, .repeat_penalty = 1.25F};
  const TextAssets written = open_text_assets(write());
  EXPECT_EQ(written.chat_templates, text_.chat_templates);
  EXPECT_EQ(written.special_tokens, text_.special_tokens);
  EXPECT_THAT(written.stop_tokens, testing::ElementsAre(7, 9, *written.tokenizer->find("<|im_end|>")));
  const SamplerSettings& s = written.sampler;
  EXPECT_EQ(std::tuple(s.temperature, s.top_k, s.top_p, s.min_p, s.repeat_penalty), std::tuple(0, 0, 0.5, 0.25, 1.25));
}

TEST(StreamImportance, IsEachColumnsEnergyOverTheMedianWithinBounds) {
  const StreamImportance importance(float_tensor("", 2, {1, 2, 0, 100, 1, -1, 2, 0, 100, 1}));
  EXPECT_TRUE(std::ranges::equal(importance.columns(), std::vector{1.0F, 4.0F, 0.25F, 64.0F, 1.0F}));
  EXPECT_TRUE(StreamImportance(float_tensor("", 1, {0, 0, 1})).columns().empty());
  EXPECT_TRUE(StreamImportance(float_tensor("", 1, {1, 1, std::nanf("")})).columns().empty());
}

}  // namespace
}  // namespace tovrin::test
