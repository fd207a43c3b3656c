#include "formats/checkpoint.h"

#include <algorithm>
#include <span>

#include "formats/model_files.h"

namespace tovrin {
namespace {

using testing::FloatEq;
using testing::FloatNear;
using testing::Pointwise;

void expect_same_rope(const RopeSettings& a, const RopeSettings& b) {
  EXPECT_EQ(std::tie(a.width, a.base, a.yarn.factor, a.yarn.original_context, a.magnitude),
            std::tie(b.width, b.base, b.yarn.factor, b.yarn.original_context, b.magnitude));
  EXPECT_THAT(a.divisors, Pointwise(FloatEq(), b.divisors));
}

// llama.cpp's converter applied GGUF's quirks to these folders, so undoing them must lead back.
TEST(Checkpoint, GgufAndFolderAgree) {
  for (const std::string name :
       {"llama", "qwen2", "qwen3", "qwen3moe", "qwen35", "qwen35moe", "gemma3", "gemma4", "gemma4moe"}) {
    SCOPED_TRACE(name);
    const Checkpoint folder = open_checkpoint(test::data_path("models/" + name));
    const Checkpoint gguf = open_checkpoint(test::data_path("models/" + name + ".gguf"));
    const auto sizes = [](const ModelSettings& s) {
      return std::tie(s.architecture, s.layers, s.width, s.feed_forward_width, s.heads, s.kv_heads, s.head_dim,
                      s.trained_context, s.norm_epsilon, s.logit_softcap, s.windows, s.gated_attention, s.is_recurrent,
                      s.experts.count, s.experts.used, s.experts.width, s.experts.shared_width, s.experts.normalize,
                      s.delta_net.key_heads, s.delta_net.value_heads, s.delta_net.key_dim, s.delta_net.value_dim,
                      s.delta_net.taps);
    };
    EXPECT_EQ(sizes(folder.settings), sizes(gguf.settings));
    expect_same_rope(folder.settings.rope, gguf.settings.rope);
    if (name == "gemma3") expect_same_rope(folder.settings.window_rope, gguf.settings.window_rope);

    // The Gemma GGUF has the folder's own attention scale in its query norms.
    const float query_gain = folder.settings.attention_scale / gguf.settings.attention_scale;
    EXPECT_EQ(query_gain != 1, name == "gemma3");
    ASSERT_EQ(folder.tensors.size(), gguf.tensors.size());
    for (const auto& [tensor_name, tensor] : folder.tensors) {
      const Tensor& other = gguf.tensors.at(tensor_name);
      EXPECT_EQ(std::tie(tensor.name, tensor.rows, tensor.columns), std::tie(other.name, other.rows, other.columns));
      std::vector<float> expected = read_floats(tensor);
      if (tensor_name.ends_with("attn_q_norm.weight")) {
        for (float& gain : expected) gain *= query_gain;
        EXPECT_THAT(read_floats(other), Pointwise(FloatNear(1e-6F), expected)) << tensor_name;
      } else if (tensor_name.ends_with("ssm_a")) {  // each side has its own exp
        EXPECT_THAT(read_floats(other), Pointwise(FloatEq(), expected)) << tensor_name;
      } else {
        EXPECT_TRUE(read_floats(other) == expected) << tensor_name;
      }
    }
  }
}

// Back ends read a matrix in pieces of their own choosing.
TEST(Checkpoint, RearrangedTensorsYieldAnyRunOfRows) {
  for (const std::string name : {"qwen3moe", "qwen35moe"}) {
    for (const auto& [tensor_name, tensor] : open_checkpoint(test::data_path("models/" + name)).tensors) {
      const std::vector<float> whole = read_floats(tensor);
      for (const size_t rows : {1, 4, 13}) {
        for (size_t first = 0; first + rows <= tensor.rows; first += 3) {
          const auto expected = std::span(whole).subspan(first * tensor.columns, rows * tensor.columns);
          ASSERT_TRUE(std::ranges::equal(read_floats(row_range(tensor, first, rows)), expected)) << tensor_name;
        }
      }
    }
  }
}

TEST(Checkpoint, QuantisingSparesRoutersAndTheGatesOfDeltaNets) {
  Checkpoint checkpoint;
  for (const char* part : {"ffn_gate_inp", "ssm_conv1d", "ssm_alpha", "ssm_beta", "ssm_out"}) {
    checkpoint.tensors[fmt::format("blk.0.{}.weight", part)] = {.rows = 4, .columns = 32};
  }
  checkpoint.tensors["blk.0.ffn_gate_inp_shexp.weight"] = {.rows = 1, .columns = 32};
  EXPECT_EQ(quantize_matrices(checkpoint, WeightFormat::Q4_0), 1U);
  EXPECT_EQ(checkpoint.tensors.at("blk.0.ssm_out.weight").format, WeightFormat::Q4_0);
}

TEST(Checkpoint, QuantisesFloatMatricesOfWholeBlocks) {
  constexpr size_t kRows = 700;  // several runs
  const std::vector<float> weights = test::counting(kRows * 64);
  const test::TemporaryFolder folder;
  const auto file = std::make_shared<File>(folder.write("weights", test::raw_floats(weights)));
  const auto stored = [&](WeightFormat format, size_t rows, size_t columns) {
    return stored_tensor("t", format, rows, columns, file, 0);
  };
  Checkpoint checkpoint{.tensors = {{"matrix", stored(WeightFormat::F32, kRows, 64)},
                                    {"vector", stored(WeightFormat::F32, 1, 64)},
                                    {"ragged", stored(WeightFormat::F32, 2, 48)},
                                    {"quantised", stored(WeightFormat::Q4_0, 2, 64)}}};
  EXPECT_THAT(test::error_of([&] { quantize_matrices(checkpoint, WeightFormat::Q6_K); }), testing::HasSubstr("Q6_K"));
  EXPECT_EQ(quantize_matrices(checkpoint, WeightFormat::Q8_0), 1U);

  const Tensor& matrix = checkpoint.tensors.at("matrix");
  ASSERT_EQ(matrix.format, WeightFormat::Q8_0);
  std::vector<std::byte> expected((kRows - 3) * matrix.row_bytes());
  format_info(WeightFormat::Q8_0).encode(std::span(weights).subspan(3 * 64), expected.data());
  std::vector<std::byte> rows(expected.size());
  matrix.read_rows(3, kRows - 3, rows.data());
  EXPECT_TRUE(rows == expected);
}

TEST(Checkpoint, FileThatShrinksAfterOpeningIsAnError) {
  const test::TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "model.gguf";
  std::filesystem::copy_file(test::data_path("models/qwen2.gguf"), path);
  const Checkpoint checkpoint = open_checkpoint(path);
  std::filesystem::resize_file(path, 100);
  EXPECT_THAT(test::error_of([&] { read_floats(checkpoint.tensors.at("token_embd.weight")); }),
              testing::HasSubstr("truncated"));
}

}  // namespace
}  // namespace tovrin
