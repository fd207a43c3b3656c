#include "formats/checkpoint.h"
#include "formats/model_files.h"

namespace tovrin {
namespace {

using test::safetensors_bytes;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

class Folder : public testing::Test {
 protected:
  Folder() {
    configure("llama", "");
    store({{"model.embed_tokens.weight", {1, 2}}, {"lm_head.weight", {3, 4}}});
  }

  // `settings` are further members of the JSON object.
  void configure(std::string_view type, std::string_view settings) const {
    folder.write("config.json",
                 fmt::format(R"({{"model_type": "{}"{}{}}})", type, settings.empty() ? "" : ",", settings));
  }

  void store(const std::map<std::string, std::vector<float>>& tensors) const {
    folder.write("model.safetensors", safetensors_bytes(tensors));
  }

  Checkpoint open() const { return open_checkpoint(folder.path()); }

  ModelSettings settings(std::string_view type, std::string_view members) const {
    configure(type, members);
    return open().settings;
  }

  std::string error() const {
    return test::error_of([&] { open(); });
  }

  test::TemporaryFolder folder;
};

TEST_F(Folder, OpensFromItsFilesToo) {
  folder.write("config.json", "\xef\xbb\xbf\r\n{\"model_type\": \"llama\",\r\n\"hidden_size\": 64.0}\r\n");
  for (const char* name : {"config.json", "model.safetensors", ""}) {
    EXPECT_EQ(open_checkpoint(folder.path() / name).settings.width, 64U);
  }
}

TEST_F(Folder, DoesNotOpenFromAFileThatItWouldNotRead) {
  for (const std::string name : {"tuned.safetensors", "config-long.json", "model.safetensors.index.json"}) {
    const std::filesystem::path file = folder.write(name, "{}");
    EXPECT_THAT(test::error_of([&] { open_checkpoint(file); }), testing::HasSubstr(name + " would not be read"));
  }
}

TEST_F(Folder, IsNamedAfterItsRepositoryInTheHubCache) {
  const std::filesystem::path snapshot = folder.path() / "models--org--small-1b" / "snapshots" / "0123";
  std::filesystem::create_directories(snapshot);
  for (const char* name : {"config.json", "model.safetensors"}) {
    std::filesystem::create_symlink(folder.path() / name, snapshot / name);
  }
  EXPECT_EQ(open_checkpoint(snapshot / "config.json").name, "org/small-1b");
}

TEST_F(Folder, MultimodalGemmaTakesDefaultsAndLeavesTheVisionTower) {
  configure("gemma3", R"("text_config": {"hidden_size": 2560, "num_hidden_layers": 7, "sliding_window": 1024,
                                         "rope_scaling": {"rope_type": "linear", "factor": 8.0}})");
  for (const std::string prefix : {"language_model.model.", "model.language_model."}) {
    store({{prefix + "norm.weight", {0.5F}},
           {prefix + "layers.6.post_attention_layernorm.weight", {-1}},
           {"vision_tower.vision_model.post_layernorm.weight", {1}},
           {"model.multi_modal_projector.mm_input_projection_weight", {1}}});
    const Checkpoint checkpoint = open();
    ASSERT_THAT(checkpoint.tensors, ElementsAre(Key("blk.6.post_attention_norm.weight"), Key("output_norm.weight")));
    EXPECT_THAT(read_floats(checkpoint.tensors.at("output_norm.weight")), ElementsAre(1.5F));
  }
  const ModelSettings s = open().settings;
  EXPECT_THAT((std::vector{s.width, s.heads, s.kv_heads, s.head_dim}), ElementsAre(2560, 8, 4, 256));
  EXPECT_EQ(s.attention_scale, 1 / 16.0F);
  EXPECT_THAT(s.windows, ElementsAre(1024, 1024, 1024, 1024, 1024, 0, 1024));
  EXPECT_EQ(s.rope.base, 1e6F);
  EXPECT_EQ(s.rope.divisors, std::vector(128, 8.0F));
  EXPECT_EQ(s.window_rope.base, 1e4F);
  EXPECT_THAT(s.window_rope.divisors, ElementsAre());
}

TEST_F(Folder, RopeInEitherSpelling) {
  for (const char* members :
       {R"("rope_theta": 50, "rope_scaling": {"type": "linear", "factor": 2})",
        R"("rope_parameters": {"rope_type": "linear", "rope_theta": 50, "factor": 2})",
        R"("rope_parameters": {"rope_theta": 9}, "rope_theta": 50, "rope_scaling": {"type": "linear", "factor": 2})",
        R"("rope_parameters": {"rope_theta": 50}, "rope_scaling": {"type": "linear", "factor": 2})"}) {
    const RopeSettings rope = settings("llama", members).rope;
    EXPECT_EQ(rope.base, 50);
    EXPECT_EQ(rope.divisors, std::vector(64, 2.0F));
  }
  const ModelSettings gemma = settings("gemma3_text", R"("rope_parameters": {
      "full_attention": {"rope_type": "linear", "factor": 2, "rope_theta": 70}, "sliding_attention": {"rope_theta": 30}})");
  EXPECT_EQ(gemma.rope.base, 70);
  EXPECT_EQ(gemma.rope.divisors, std::vector(128, 2.0F));
  EXPECT_EQ(gemma.window_rope.base, 30);
}

TEST_F(Folder, YarnExtendsTheContextAndMayStateItsMagnitude) {
  const ModelSettings s =
      settings("qwen2", R"("rope_scaling": {"type": "yarn", "factor": 4, "attention_factor": 1.5})");
  EXPECT_EQ(s.trained_context, 131072U);
  EXPECT_EQ(s.rope.magnitude, 1.5F);
}

TEST_F(Folder, SlidingWindows) {
  const auto windows = [&](std::string_view type, std::string_view members) {
    return settings(type, fmt::format(R"("num_hidden_layers": 3, {})", members)).windows;
  };
  EXPECT_THAT(windows("llama", R"("sliding_window": 9)"), Each(0U));
  EXPECT_THAT(windows("mistral", R"("sliding_window": 9)"), Each(9U));
  EXPECT_THAT(windows("mistral", R"("sliding_window": null)"), Each(0U));
  EXPECT_THAT(windows("qwen2", R"("sliding_window": 9, "max_window_layers": 1)"), Each(0U));
  EXPECT_THAT(windows("qwen2", R"("sliding_window": 9, "max_window_layers": 1, "use_sliding_window": true)"),
              ElementsAre(0, 9, 9));
  EXPECT_THAT(windows("gemma3_text", R"("sliding_window_pattern": 2)"), ElementsAre(4096, 0, 4096));
  EXPECT_THAT(windows("gemma3_text", R"("layer_types": ["full_attention", "sliding_attention", "full_attention"])"),
              ElementsAre(0, 4096, 0));
}

TEST_F(Folder, BadSettingsAreNamed) {
  const std::vector<std::array<const char*, 3>> cases{
      {"mixtral", "", R"(architecture "mixtral")"},
      {"llama", R"("quantization_config": {"quant_method": "awq"})", R"(quantised with "awq")"},
      {"qwen3", R"("quantization": {"bits": 4}, "quantization_config": {"bits": 4})", R"(quantised with "MLX")"},
      {"llama", R"("hidden_act": "relu")", R"(hidden_act asks for the activation "relu")"},
      {"gemma3", R"("text_config": {"attn_logit_softcapping": 50})", "text_config.attn_logit_softcapping"},
      {"gemma3_text", R"("use_bidirectional_attention": true)", "bidirectional"},
      {"gemma3_text", R"("layer_types": [])", "0 entries for 26 layers"},
      {"gemma3_text", R"("num_hidden_layers": 1, "layer_types": ["linear_attention"])", "linear_attention"},
      {"llama", R"("rope_scaling": {"type": "dynamic"})", R"(RoPE scaling "dynamic")"},
      {"llama", R"("rope_scaling": {"rope_type": "llama3"})", "rope_scaling.factor is missing"},
      {"llama", R"("partial_rotary_factor": 0.5)", "partial_rotary_factor"},
      {"llama", R"("rope_theta": 1e300)", "rope_theta is 1e+300"},
      {"llama", R"("head_dim": 7)", "even number"},
      {"llama", R"("hidden_size": "64")", "hidden_size should be a number"},
      {"llama", R"("rms_norm_eps": null)", "rms_norm_eps should be a number, but is null"},
      {"llama", R"("hidden_size": 6.5)", "whole number"},
      {"llama", R"("num_attention_heads": 0)", "num_attention_heads is 0"},
      {"llama", R"("num_hidden_layers": 1e30)", "from 1 to 1024"},
      {"qwen3_5_moe", R"("quantization_config": {"quant_method": "fp8"})", R"(quantised with "fp8")"},
      {"qwen3_moe", R"("num_experts": 4)", "use 8 experts, but a layer has only 4"},
      {"qwen3_moe", R"("num_local_experts": 0)", "num_local_experts is 0"},
      {"qwen3_moe", R"("decoder_sparse_step": 0)", "decoder_sparse_step is 0"},
      {"qwen3_moe", R"("mlp_only_layers": [0.5])", "mlp_only_layers[0] is 0.5"},
      {"qwen3_moe", R"("moe_intermediate_size": 1000000)", "128 experts have 128000000 rows"},
      {"qwen3_5_moe_text", R"("shared_expert_intermediate_size": 0)", "shared_expert_intermediate_size is 0"},
      {"qwen3_5", R"("text_config": {"linear_num_key_heads": 5})", "32 value heads cannot share 5 key heads"},
      {"qwen3_5", R"("text_config": {"linear_value_head_dim": 0})", "text_config.linear_value_head_dim is 0"},
      {"qwen3_5_text", R"("num_hidden_layers": 1, "layer_types": ["sliding_attention"])", "sliding_attention"},
      {"qwen3_5_text", R"("partial_rotary_factor": 1.5)", "partial_rotary_factor is 1.5"},
      {"qwen3_5_text", R"("partial_rotary_factor": 0.001)", "RoPE turns 0 elements"},
      {"llama", R"("hidden_size":)", "not valid JSON"},
  };
  for (const auto& [type, members, message] : cases) {
    configure(type, members);
    EXPECT_THAT(error(), AllOf(HasSubstr("config.json"), HasSubstr(message)));
  }
}

TEST_F(Folder, DenseLayersAmongExperts) {
  configure("qwen3_moe", R"("num_hidden_layers": 4, "decoder_sparse_step": 2, "mlp_only_layers": [1, 9])");
  EXPECT_THAT(error(), HasSubstr("layers.3.mlp.experts.0.gate_proj.weight is missing"));
}

// As many tensors as the largest published mixture has: 60 layers of 512 experts.
TEST_F(Folder, ExpertsSavedOneByOneAreStacked) {
  configure("qwen3_moe", R"("num_hidden_layers": 60, "num_experts": 512, "hidden_size": 1, "head_dim": 2,
                            "moe_intermediate_size": 1, "tie_word_embeddings": true)");
  std::map<std::string, std::vector<float>> tensors;
  for (int i = 0; i < 60 * 512; ++i) {
    for (const char* part : {"gate", "up", "down"}) {
      tensors[fmt::format("model.layers.{}.mlp.experts.{}.{}_proj.weight", i / 512, i % 512, part)] = {
          static_cast<float>(i)};
    }
  }
  store(tensors);
  const Checkpoint checkpoint = open();
  EXPECT_EQ(checkpoint.tensors.size(), 60U * 3);
  EXPECT_EQ(read_floats(checkpoint.tensors.at("blk.2.ffn_up_exps.weight")), test::counting(512, 1024));
}

TEST_F(Folder, TiedHeads) {
  store({{"model.embed_tokens.weight", {1, 2}}});
  EXPECT_THAT(error(), HasSubstr("lm_head.weight is missing"));

  configure("llama", R"("tie_word_embeddings": true)");
  store({{"model.embed_tokens.weight", {1, 2}}, {"lm_head.weight", {1, 2}}, {"model.rotary_emb.inv_freq", {1}}});
  EXPECT_THAT(open().tensors, ElementsAre(Key("token_embd.weight")));
  store({{"lm_head.weight", {1, 2}}});
  EXPECT_THAT(open().tensors, ElementsAre(Key("token_embd.weight")));
  store({{"model.embed_tokens.weight", {1, 2}}, {"lm_head.weight", {1, 3}}});
  EXPECT_THAT(open().tensors, ElementsAre(Key("output.weight"), Key("token_embd.weight")));
}

TEST_F(Folder, MissingWeightsAreExplained) {
  std::filesystem::remove(folder.path() / "model.safetensors");
  EXPECT_THAT(error(), HasSubstr("has no weights"));
  folder.write("pytorch_model.bin", "PK");
  EXPECT_THAT(error(), HasSubstr("PyTorch pickle"));
  folder.write("model-1.safetensors", safetensors_bytes({{"lm_head.weight", {1}}}));
  EXPECT_THAT(error(), HasSubstr("model.safetensors.index.json is missing"));

  const auto list_shard = [&](std::string_view name) {
    folder.write("model.safetensors.index.json",
                 fmt::format(R"({{"weight_map": {{"lm_head.weight": "model-1.safetensors", "b": "{}"}}}})", name));
  };
  list_shard("../model-2.safetensors");
  EXPECT_THAT(error(), HasSubstr("in the same folder"));
  list_shard("model-2.safetensors");
  EXPECT_THAT(error(), HasSubstr("model-2.safetensors is missing"));
  folder.write("model-2.safetensors", safetensors_bytes({{"lm_head.weight", {1}}}));
  EXPECT_THAT(error(), HasSubstr("model-2.safetensors: tensor lm_head.weight occurs twice"));
}

TEST_F(Folder, EveryCutOfSafetensorsIsReported) {
  const std::filesystem::path path = folder.path() / "model.safetensors";
  for (size_t size = std::filesystem::file_size(path) - 1; size > 0; --size) {
    std::filesystem::resize_file(path, size);
    ASSERT_THAT(error(), HasSubstr("model.safetensors: the file is truncated"));
  }
}

TEST_F(Folder, BadSafetensorsAreNamed) {
  const auto head = [](std::string_view dtype, std::string_view shape, std::string_view offsets) {
    return fmt::format(R"({{"lm_head.weight":{{"dtype":"{}","shape":{},"data_offsets":{}}}}})", dtype, shape, offsets);
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {head("F8_E4M3", "[8]", "[0,8]"), R"(type "F8_E4M3")"},
      {head("F32", "[3]", "[0,8]"), "truncated"},
      {head("F32", "[1]", "[0,8]"), "needs 4 bytes, but is given 8"},
      {head("F32", "[1]", "[0,4]"), "damaged"},
      {head("F32", "[1]", "[4,8]"), "start at offset 0"},
      {head("F32", "[2]", "[0]"), "damaged"},
      {head("F32", "[-2]", "[0,8]"), "damaged"},
      {head("F32", "[1,1,2]", "[0,8]"), "3 dimensions"},
      {head("F32", "[4611686018427387905,2]", "[0,8]"), "has the shape"},
      {head("F32", "[2]", "[0,18446744073709551615]"), "does not fit 64 bits"},
      {R"({"score.weight":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})", "score.weight is no part of a llama"},
      {R"({"a":)" + std::string(100'000, '['), "damaged"},
      {"[]", "damaged"},
  };
  for (const auto& [header, message] : cases) {
    folder.write("model.safetensors", safetensors_bytes(header, "12345678"));
    EXPECT_THAT(error(), AllOf(HasSubstr("model.safetensors"), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace tovrin
