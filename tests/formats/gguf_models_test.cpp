// What a GGUF file's keys and tensors mean for each family.
#include <cmath>

#include "formats/gguf_fixture.h"

namespace tovrin::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

TEST_F(Gguf, SettingsThatWouldChangeTheMathematicsAreRefusedByName) {
  const std::vector<std::pair<std::string, GgufValue>> cases{{"expert_count", 8},
                                                             {"attn_logit_softcapping", 50.0},
                                                             {"attention.causal", false},
                                                             {"pooling_type", 3},
                                                             {"attention.value_length", 4},
                                                             {"rope.scaling.type", "longrope"},
                                                             {"hidden_activation", "relu"},
                                                             {"block_count", 0},
                                                             {"block_count", 1025},
                                                             {"context_length", -1},
                                                             {"embedding_length", "12"},
                                                             {"attention.head_count", GgufValue::array({2, 2})},
                                                             {"attention.layer_norm_rms_epsilon", std::nan("")},
                                                             {"rope.scaling.factor", -2.0}};
  for (const auto& [key, value] : cases) {
    EXPECT_THAT(error(model("llama", {{key, value}}).str()), HasSubstr("llama." + key));
  }
  EXPECT_THAT(error(model("llama", {{"attention.head_count_kv", 3}}).str()), HasSubstr("cannot share"));
  EXPECT_THAT(error(model("llama", {{"rope.dimension_count", 8}}).str()), HasSubstr("8 elements of a head of 6"));
}

TEST_F(Gguf, RopeScaling) {
  const auto rope = [&](const std::map<std::string, GgufValue>& keys) {
    return open(model("llama", keys)).settings.rope;
  };
  EXPECT_THAT(rope({{"rope.scale_linear", 4.0}}).divisors, ElementsAre(4, 4, 4));
  EXPECT_THAT(rope({{"rope.scaling.type", "none"}, {"rope.scaling.factor", 4.0}}).divisors, ElementsAre());

  const ModelSettings yarn =
      open(model("qwen3", {{"rope.scaling.type", "yarn"}, {"rope.scaling.factor", 4.0}})).settings;
  EXPECT_FLOAT_EQ(yarn.rope.magnitude, 1.1386294F);
  EXPECT_EQ(yarn.rope.yarn.original_context, 100U);
  EXPECT_EQ(yarn.trained_context, 400U);
}

TEST_F(Gguf, GemmaWindowsAndScale) {
  const auto gemma = [&](std::map<std::string, GgufValue> keys) {
    keys.insert({{"attention.sliding_window", 9}, {"attention.key_length", 16}, {"rope.scaling.factor", 8.0}});
    return open(model("gemma3", keys)).settings;
  };
  const ModelSettings usual = gemma({});
  EXPECT_THAT(usual.windows, ElementsAre(9, 9, 9, 9, 9, 0, 9));
  EXPECT_EQ(usual.window_rope.base, 10000);
  EXPECT_THAT(usual.window_rope.divisors, ElementsAre());
  EXPECT_EQ(usual.attention_scale, 0.25F);
  EXPECT_FLOAT_EQ(gemma({{"block_count", 62}}).attention_scale, 1 / std::sqrt(6.0F));
  EXPECT_THAT(gemma({{"attention.sliding_window", 0}}).windows, Each(0U));
  EXPECT_THAT(gemma({{"attention.sliding_window_pattern", 3}}).windows, ElementsAre(9, 9, 0, 9, 9, 0, 9));
  EXPECT_THAT(
      gemma({{"block_count", 2}, {"attention.sliding_window_pattern", GgufValue::array({false, true})}}).windows,
      ElementsAre(0, 9));
}

TEST_F(Gguf, AnyRunOfLlamaQueryRowsIsHalfSplit) {
  const std::map<int, std::vector<float>> orders{{6, {0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11}},
                                                 {4, {0, 2, 1, 3, 4, 5, 6, 8, 7, 9, 10, 11}}};
  for (const auto& [rope_width, order] : orders) {
    GgufBytes gguf = model("llama", {{"rope.dimension_count", rope_width}});
    gguf.tensors.push_back({"blk.1.attn_q.weight", {1, 12}, raw_floats(counting(12))});
    const Tensor query = open(gguf).tensors.at("blk.1.attn_q.weight");
    for (size_t first = 0; first < 12; ++first) {
      for (size_t count = 1; first + count <= 12; ++count) {
        ASSERT_THAT(read_floats(row_range(query, first, count)), testing::ElementsAreArray(&order[first], count));
      }
    }
  }
}

TEST_F(Gguf, FusedProjectionsAreSeparatedAndTheImageEncoderLeftOut) {
  GgufBytes gguf = model();
  gguf.tensors = {{"blk.0.attn_qkv.weight", {1, 24}, raw_floats(counting(24))},
                  {"blk.0.attn_qkv.bias", {24}, raw_floats(counting(24))},
                  {"v.patch_embd.weight", {1, 1, 1, 2}, raw_floats({1, 2})}};
  const Checkpoint checkpoint = open(gguf);
  EXPECT_EQ(checkpoint.tensors.size(), 6U);
  for (const std::string kind : {"weight", "bias"}) {
    EXPECT_THAT(read_floats(checkpoint.tensors.at("blk.0.attn_k." + kind)), ElementsAre(12, 14, 16, 13, 15, 17));
    EXPECT_EQ(read_floats(checkpoint.tensors.at("blk.0.attn_v." + kind)), counting(6, 18));
  }
}

TEST_F(Gguf, FusedExpertsAndGatedQueriesAreSeparated) {
  GgufBytes gguf = hybrid();
  gguf.tensors = {{"blk.3.ffn_gate_up_exps.weight", {1, 4, 3}, raw_floats(counting(12))},
                  {"blk.3.attn_qkv.weight", {1, 36}, raw_floats(counting(36))}};
  const Checkpoint checkpoint = open(gguf);
  const auto rows = [&](const std::string& part) {
    return read_floats(checkpoint.tensors.at("blk.3." + part + ".weight"));
  };
  EXPECT_EQ(checkpoint.tensors.size(), 6U);
  EXPECT_THAT(rows("ffn_gate_exps"), ElementsAre(0, 1, 4, 5, 8, 9));
  EXPECT_THAT(rows("ffn_up_exps"), ElementsAre(2, 3, 6, 7, 10, 11));
  EXPECT_THAT(rows("attn_q"), ElementsAre(0, 1, 2, 3, 4, 5, 12, 13, 14, 15, 16, 17));
  EXPECT_THAT(rows("attn_q_gate"), ElementsAre(6, 7, 8, 9, 10, 11, 18, 19, 20, 21, 22, 23));
  EXPECT_EQ(rows("attn_v"), counting(6, 30));

  gguf.tensors.push_back({"blk.3.ffn_up_exps.weight", {1, 2, 3}, raw_floats(counting(6))});
  EXPECT_THAT(error(gguf.str()), HasSubstr("blk.3.ffn_up_exps.weight and blk.3.ffn_gate_up_exps.weight cannot both"));
}

TEST_F(Gguf, LayersOfAHybrid) {
  EXPECT_THAT(open(hybrid()).settings.is_recurrent, ElementsAre(true, true, true, false, true, true, true));

  GgufBytes gguf = hybrid({{"block_count", 3},
                           {"nextn_predict_layers", 1},
                           {"attention.head_count_kv", GgufValue::array({2, 0, 2})},
                           {"attention.recurrent_layers", GgufValue::array({false, true, false})}});
  gguf.tensors = {{"blk.2.nextn.enorm.weight", {1}, raw(1.0F)}};
  EXPECT_THAT(error(gguf.str()), HasSubstr("prediction block (MTP), not the model"));

  gguf.tensors.push_back({"blk.1.attn_norm.weight", {1}, raw(1.0F)});
  const Checkpoint checkpoint = open(gguf);
  EXPECT_THAT(checkpoint.tensors, ElementsAre(Key("blk.1.attn_norm.weight")));
  EXPECT_THAT(checkpoint.settings.is_recurrent, ElementsAre(false, true));
  EXPECT_EQ(checkpoint.settings.kv_heads, 2U);

  gguf.tensors.front().name = "blk.2.attn_norm.weight";
  EXPECT_THAT(error(gguf.str()), HasSubstr("nextn_predict_layers makes block 2 a prediction block"));
}

TEST_F(Gguf, AHybridMustStateItsRope) {
  for (const std::string key : {"qwen35moe.rope.dimension_count", "qwen35moe.rope.freq_base"}) {
    GgufBytes gguf = hybrid();
    gguf.keys.erase(key);
    EXPECT_THAT(error(gguf.str()), HasSubstr(key));
  }
}

TEST_F(Gguf, BadExpertsAndDeltaNetsAreNamed) {
  const std::vector<std::tuple<std::string, GgufValue, std::string>> cases{
      {"expert_used_count", 4, "use 4 experts, but a layer has only 3"},
      {"expert_used_count", 0, "expert_used_count is 0"},
      {"expert_used_count", GgufValue::array({2, 2, 2, 1, 2, 2, 2}), "differs between layers"},
      {"expert_count", 0, "expert_count is 0"},
      {"expert_count", 4097, "from 1 to 4096"},
      {"expert_feed_forward_length", 0, "expert_feed_forward_length is 0"},
      {"expert_gating_func", 2, "expert_gating_func asks for"},
      {"expert_weights_scale", 2.5, "expert_weights_scale asks for"},
      {"expert_group_count", 3, "expert_group_count asks for"},
      {"ssm.group_count", 3, "4 value heads cannot share 3 key heads"},
      {"ssm.time_step_rank", 0, "ssm.time_step_rank is 0"},
      {"ssm.inner_size", 22, "multiple of the 4 value heads"},
      {"ssm.conv_kernel", 0, "ssm.conv_kernel is 0"},
      {"full_attention_interval", 0, "full_attention_interval is 0"},
      {"attention.recurrent_layers", GgufValue::array({true}), "1 entries for 7 layers"},
      {"nextn_predict_layers", 7, "nextn_predict_layers is 7"},
      {"rope.dimension_sections", GgufValue::array({1, 1, 0, 1}), "a fourth axis"},
  };
  for (const auto& [key, value, message] : cases) EXPECT_THAT(error(hybrid({{key, value}}).str()), HasSubstr(message));
}

}  // namespace
}  // namespace tovrin::test
