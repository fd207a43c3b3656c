// The folders in tests/data/mnn are compared with MNN itself in tests/cli/test_mnn.py.
#include <nlohmann/json.hpp>

#include <cmath>

#include "base/half.h"
#include "formats/checkpoint.h"
#include "formats/mnn/packed_matrix.h"
#include "formats/model_files.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// A random matrix in MNN's layout, and its weights by the definition.
struct RandomRecord {
  RandomRecord(mnn::PackedMatrix shape, size_t block, std::mt19937& random) : matrix(std::move(shape)) {
    const size_t count = matrix.rows * matrix.columns;
    std::string codes(ceil_div(count * matrix.bits, 8), '\0');
    std::string scales;
    const auto number = [&] {
      const float value = std::uniform_real_distribution<float>(-1, 1)(random);
      scales += matrix.has_half_scales ? raw(float_to_half(value)) : raw(value);
      return matrix.has_half_scales ? half_to_float(float_to_half(value)) : value;
    };
    double offset = 0;
    double scale = 0;
    for (size_t i = 0; i < count; ++i) {
      if (i % block == 0 && matrix.has_offsets) offset = number();
      if (i % block == 0) scale = number();
      const int code = static_cast<int>(random() % (1U << matrix.bits));
      for (size_t bit = 0, at = i * matrix.bits; bit < matrix.bits; ++bit, ++at) {
        codes[at / 8] = static_cast<char>(codes[at / 8] | (code >> (matrix.bits - 1 - bit) & 1) << (7 - at % 8));
      }
      const int value =
          matrix.values.empty() ? code - (1 << (matrix.bits - 1)) : matrix.values[static_cast<size_t>(code)];
      weights.push_back((value - matrix.origin) * scale + offset);
      sizes.push_back((std::abs(value) + std::abs(matrix.origin)) * std::abs(scale) + std::abs(offset));
    }
    matrix.file = std::make_shared<const File>(folder.write("weights", "odd" + codes + scales));
    matrix.codes_at = 3;
    matrix.scales_at = 3 + codes.size();
    matrix.scale_bytes = scales.size();
  }

  void expect_exact() const {
    const Tensor tensor = mnn::unpacked(matrix);
    const std::vector<float> found = read_floats(row_range(tensor, 1, matrix.rows - 1));
    for (size_t i = matrix.columns; i < weights.size(); ++i) {  // but for fp32's own rounding
      ASSERT_NEAR(found[i - matrix.columns], weights[i], sizes[i] * 0x1p-23)
          << format_info(tensor.format).name << " at " << i;
    }
  }

  TemporaryFolder folder;
  mnn::PackedMatrix matrix;
  std::vector<double> weights, sizes;
};

TEST(MnnWeights, EveryWidthBlockAndKindOfScaleIsKeptWhole) {
  std::mt19937 random(1);
  for (size_t bits = 1; bits <= 8; ++bits) {
    for (const size_t block : {5U, 16U, 32U, 64U, 96U, 128U, 384U}) {
      for (int kind = 0; kind < 6; ++kind) {
        SCOPED_TRACE(fmt::format("{} bits, blocks of {}, kind {}", bits, block, kind));
        const mnn::PackedMatrix shape{.rows = 3,
                                      .columns = 3 * block,
                                      .bits = bits,
                                      .has_offsets = kind >= 2,
                                      .has_half_scales = kind % 2 == 1,
                                      .origin = kind >= 4 ? -(1 << (bits - 1)) : 0};
        RandomRecord(shape, block, random).expect_exact();
      }
    }
  }
}

TEST(MnnWeights, CodesMayStandForAnyValuesAndRowsSpanSeveralReads) {
  std::mt19937 random(2);
  RandomRecord({.rows = 2, .columns = 64, .bits = 2, .values = {-100, 3, 0, 127}}, 32, random).expect_exact();
  RandomRecord({.rows = 5, .columns = 50001, .bits = 3, .has_offsets = true}, 50001, random).expect_exact();
}

TEST(MnnWeights, TakeNoMoreMemoryThanTheFileInTheUsualExports) {
  const auto format = [](const char* folder, const char* tensor) {
    return format_info(open_checkpoint(data_path("mnn") / folder).tensors.at(tensor).format).name;
  };
  EXPECT_EQ(format("llama-2.9.6", "blk.0.attn_q.weight"), "A4_128");
  EXPECT_EQ(format("qwen2-3.2.0", "blk.0.attn_q.weight"), "A4_64");
  EXPECT_EQ(format("qwen2-3.2.0", "token_embd.weight"), "A8_64");
  EXPECT_EQ(format("qwen3-3.6.1", "token_embd.weight"), "A4_64H");
  EXPECT_EQ(format("gemma3-gguf2mnn", "blk.0.attn_q.weight"), "Q4_0");
  EXPECT_EQ(format("gemma3-gguf2mnn", "token_embd.weight"), "F16");
  EXPECT_EQ(format("llama-gguf2mnn", "output.weight"), "Q6_K");
}

class MnnCopy : public testing::Test {
 protected:
  void copy(const char* name) { std::filesystem::copy(data_path("mnn") / name, folder.path()); }
  std::string read(const char* file) const { return read_file(folder.path() / file, 1 << 20); }
  void set(const char* file, const char* keys) const {
    Json json = parse_json(read(file));
    json.merge_patch(parse_json(keys));
    folder.write(file, json.dump());
  }
  void replace_float(float from, float to) const {
    std::string graph = read("llm.mnn");
    ASSERT_NE(graph.find(raw(from)), std::string::npos);
    folder.write("llm.mnn", graph.replace(graph.find(raw(from)), 4, raw(to)));
  }
  std::string refusal() const {
    return error_of([&] { open_checkpoint(folder.path()), open_text_assets(folder.path()); });
  }
  SamplerSettings sampler(const char* config) const {
    folder.write("config.json", config);
    return open_text_assets(folder.path()).sampler;
  }

  TemporaryFolder folder;
};

TEST_F(MnnCopy, SettingsAreRecoveredFromTheGraph) {
  const ModelSettings qwen = open_checkpoint(data_path("mnn/qwen2-4d40bdbd")).settings;
  EXPECT_EQ(std::tuple(qwen.architecture, qwen.heads, qwen.kv_heads, qwen.head_dim, qwen.rope.base, qwen.norm_epsilon),
            std::tuple("qwen2", 4, 2, 16, 50000, 1e-5F));
  const ModelSettings gemma = open_checkpoint(data_path("mnn/gemma3-gguf2mnn/config.json")).settings;
  EXPECT_EQ(std::tuple(gemma.architecture, gemma.rope.base, gemma.window_rope.base), std::tuple("gemma3", 1e6F, 1e4F));
  EXPECT_THAT(gemma.windows, testing::ElementsAre(512, 512, 512, 512, 512, 0));
}

TEST_F(MnnCopy, EveryTruncatedFileIsNamed) {
  copy("llama-2.9.6");
  for (const char* file : {"llm.mnn", "llm.mnn.weight", "embeddings_bf16.bin", "tokenizer.txt", "llm_config.json"}) {
    const std::string whole = read(file);
    for (const size_t bytes : {size_t{0}, size_t{3}, whole.size() / 3, whole.size() * 3 / 4}) {
      folder.write(file, whole.substr(0, bytes));
      EXPECT_THAT(refusal(),
                  AllOf(HasSubstr(fmt::format("/{}", file)), testing::Not(HasSubstr(fmt::format("/{}.", file)))))
          << bytes;
    }
    std::filesystem::remove(folder.path() / file);
    EXPECT_THAT(refusal(), HasSubstr(fmt::format("{} is missing", file)));
    folder.write(file, whole);
  }
}

TEST_F(MnnCopy, FilesOfDifferentExportsAreRefused) {
  copy("qwen2-3.2.0");
  const std::string weights = read("llm.mnn.weight");
  folder.write("llm.mnn.weight", read_file(data_path("mnn/llama-2.9.6/llm.mnn.weight"), 1 << 20));
  EXPECT_THAT(refusal(), HasSubstr("different exports"));
  folder.write("llm.mnn.weight", weights);
  set("llm_config.json", R"({"hidden_size": 128})");
  EXPECT_THAT(refusal(), AllOf(HasSubstr("llm_config.json: hidden_size"), HasSubstr("different exports")));
}

TEST_F(MnnCopy, OtherFamiliesAreRefused) {
  copy("qwen2-3.2.0");
  replace_float(0.177828F, 0.17F);
  EXPECT_THAT(refusal(), HasSubstr("its RoPE is scaled"));
  replace_float(0.17F, 0.177828F);
  set("llm_config.json", R"({"key_value_shape": [2, 1, 0, 1, 64]})");
  EXPECT_THAT(refusal(), HasSubstr("RoPE on part of a head"));
  set("llm_config.json", R"({"model_type": "qwen3_5"})");
  EXPECT_THAT(refusal(), AllOf(HasSubstr("qwen3_5"), HasSubstr("llama, qwen2, qwen3 and gemma3")));
}

TEST_F(MnnCopy, TheSamplerHasOnlyTheStagesThatAreNamed) {
  copy("qwen2-3.2.0");
  const auto of = [](const SamplerSettings& s) {
    return std::tuple(s.temperature, s.top_k, s.top_p, s.min_p, s.repeat_penalty);
  };
  EXPECT_EQ(of(sampler("{}")), std::tuple(1, 40, 0.9F, 0.1F, 1));
  EXPECT_EQ(of(sampler(R"({"sampler_type": "penalty", "penalty": 1.1, "topK": 3})")), std::tuple(0, 0, 1, 0, 1.1F));
  EXPECT_EQ(of(sampler(R"({"sampler_type": "TopP", "topP": 0.5, "temperature": 2, "penalty": 2})")),
            std::tuple(2, 0, 0.5F, 0, 1));
  EXPECT_EQ(
      of(sampler(
          R"({"mixed_samplers": ["topK", "min_p", "temperature", "penalty"], "top_k": 7, "topK": 9, "penalty": 1.5})")),
      std::tuple(1, 7, 1, 0.1F, 1.5F));
  const SamplerSettings rare =
      sampler(R"({"typical": 0.95, "tfs_z": 0.5, "penalty_window": 64, "presence_penalty": 1})");
  EXPECT_EQ(std::tuple(rare.typical_p, rare.tail_free, rare.repeat_last_n, rare.presence_penalty),
            std::tuple(0.95F, 0.5F, 64, 1));
  folder.write("config.json", R"({"sampler_type": "beam"})");
  EXPECT_THAT(refusal(), HasSubstr(R"(config.json: sampler_type is "beam")"));
}

TEST_F(MnnCopy, ATokenizerMayHaveCrlfAndCountOneTooMany) {
  copy("gemma3-gguf2mnn");
  const std::vector<Token> expected = open_text_assets(folder.path()).tokenizer->encode("the rain 今日", {});
  std::string text = read("tokenizer.txt");
  text.replace(text.find("\n420\n"), 5, "\n421\n");
  for (size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at + 2)) text.insert(at, "\r");
  folder.write("tokenizer.txt", text);
  EXPECT_EQ(open_text_assets(folder.path()).tokenizer->encode("the rain 今日", {}), expected);
}

}  // namespace
}  // namespace tovrin::test
