#include <cmath>
#include <limits>

#include "formats/checkpoint.h"
#include "formats/gguf/gguf_file.h"
#include "formats/model_files.h"

namespace tovrin {
namespace {

using test::counting;
using test::GgufBytes;
using test::GgufValue;
using test::raw;
using test::raw_floats;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

class Gguf : public testing::Test {
 protected:
  // Two query heads and one key head of six elements.
  static GgufBytes model(const std::string& architecture = "llama", std::map<std::string, GgufValue> settings = {}) {
    settings.insert({{"block_count", 7},
                     {"embedding_length", 12},
                     {"feed_forward_length", 5},
                     {"context_length", 100},
                     {"attention.head_count", 2},
                     {"attention.head_count_kv", 1},
                     {"rope.freq_base", 500.0},
                     {"attention.layer_norm_rms_epsilon", 1e-5}});
    GgufBytes gguf{.keys = {{"general.architecture", architecture.c_str()}}};
    for (const auto& [key, value] : settings) gguf.keys[fmt::format("{}.{}", architecture, key)] = value;
    gguf.tensors = {{"token_embd.weight", {12, 2}, raw_floats(counting(24))}};
    return gguf;
  }

  // Three experts of two rows, and a delta net with two key heads and four value heads.
  static GgufBytes hybrid(std::map<std::string, GgufValue> settings = {}) {
    settings.insert({{"expert_count", 3},
                     {"expert_used_count", 2},
                     {"expert_feed_forward_length", 2},
                     {"expert_shared_feed_forward_length", 5},
                     {"rope.dimension_count", 2},
                     {"ssm.group_count", 2},
                     {"ssm.time_step_rank", 4},
                     {"ssm.state_size", 3},
                     {"ssm.inner_size", 20},
                     {"ssm.conv_kernel", 4}});
    return model("qwen35moe", settings);
  }

  static GgufBytes shard(int number, int total_tensors = 3) {
    GgufBytes gguf = number == 1 ? model() : GgufBytes{};
    gguf.keys.insert({{"split.no", number - 1}, {"split.count", 3}, {"split.tensors.count", total_tensors}});
    gguf.tensors = {{fmt::format("t{}", number), {2}, raw_floats(counting(2, static_cast<float>(number)))}};
    return gguf;
  }

  std::filesystem::path write_shard(int number, const GgufBytes& gguf) const {
    return folder.write(fmt::format("m-{:05}-of-00003.gguf", number), gguf.str());
  }

  Checkpoint open(const GgufBytes& gguf) const { return open_checkpoint(folder.write("model.gguf", gguf.str())); }

  static std::string error_at(const std::filesystem::path& path) {
    return test::error_of([&] { open_checkpoint(path); });
  }

  std::string error(const std::string& bytes) const {
    const std::string message = error_at(folder.write("model.gguf", bytes));
    EXPECT_THAT(message, HasSubstr("model.gguf"));
    return message;
  }

  test::TemporaryFolder folder;
};

TEST_F(Gguf, ValuesOfEveryType) {
  std::vector<std::string> words;
  std::vector<GgufValue> elements;
  for (size_t i = 0; i < 3000; ++i) {  // Several buffers' worth, with one word larger than a buffer.
    words.emplace_back(i == 1500 ? 300'000 : i % 200, static_cast<char>('a' + i % 26));
    elements.emplace_back(words.back().c_str());
  }
  const GgufBytes bytes{{{"u8", {0, "\xff"}},
                         {"i8", {1, "\xff"}},
                         {"u16", {2, "\xfe\xff"}},
                         {"i16", {3, "\xfe\xff"}},
                         {"u32", {4, raw(-3)}},
                         {"i32", -3},
                         {"u64", {10, raw(uint64_t{1} << 63)}},
                         {"i64", {11, raw(int64_t{-4})}},
                         {"f32", 0.5},
                         {"f64", {12, raw(0.1)}},
                         {"flag", true},
                         {"text", "hi"},
                         {"a", GgufValue::array(elements)},
                         {"numbers", GgufValue::array({1, -2})}}};
  const GgufFile file(folder.write("values.gguf", bytes.str()));

  const std::map<std::string, int64_t> integers{
      {"u8", 255},         {"i8", -1},  {"u16", 65534}, {"i16", -2},
      {"u32", 4294967293}, {"i32", -3}, {"i64", -4},    {"u64", std::numeric_limits<int64_t>::max()}};
  for (const auto& [key, value] : integers) EXPECT_EQ(file.get<int64_t>(key), value) << key;
  EXPECT_EQ(file.get<double>("f32"), 0.5);
  EXPECT_EQ(file.get<double>("f64"), 0.1);
  EXPECT_TRUE(file.get<bool>("flag"));
  EXPECT_EQ(file.get<std::string>("text"), "hi");
  EXPECT_TRUE(file.get<std::vector<std::string>>("a") == words);
  EXPECT_THAT(file.get<std::vector<int64_t>>("numbers"), ElementsAre(1, -2));
  EXPECT_THAT(file.get<std::vector<float>>("numbers"), ElementsAre(1, -2));
  EXPECT_FALSE(file.find<bool>("absent"));
  EXPECT_THAT(test::error_of([&] { file.get<bool>("absent"); }), HasSubstr("absent is missing"));
  EXPECT_EQ(test::error_of([&] { file.get<int64_t>("numbers"); }),
            "the key numbers should hold one integer, but has the type array of int32");
}

TEST_F(Gguf, Version2AndOtherAlignments) {
  GgufBytes gguf = model();
  gguf.keys["general.alignment"] = 256;
  gguf.alignment = 256;
  gguf.tensors.push_back({"second", {3}, raw_floats({7, 8, 9})});
  const Checkpoint checkpoint = open_checkpoint(folder.write("v2.gguf", gguf.str().replace(4, 1, "\x02")));
  EXPECT_THAT(read_floats(checkpoint.tensors.at("second")), ElementsAre(7, 8, 9));
}

TEST_F(Gguf, EveryCutIsReported) {
  const std::filesystem::path path = folder.write("model.gguf", model().str());
  for (size_t size = std::filesystem::file_size(path) - 1; size > 0; --size) {
    std::filesystem::resize_file(path, size);
    ASSERT_THAT(error_at(path), HasSubstr("model.gguf: the file is truncated"));
  }
}

TEST_F(Gguf, OtherFilesAreNamed) {
  const auto with_version = [](uint32_t version) { return model().str().replace(4, 4, raw(version)); };
  EXPECT_THAT(error(with_version(1)), HasSubstr("version 1"));
  EXPECT_THAT(error(with_version(3U << 24)), HasSubstr("big-endian"));
  EXPECT_THAT(error("tjgg and more"), HasSubstr("GGML file"));
  EXPECT_THAT(error("PK\x03\x04"), HasSubstr(R"(not a GGUF file: it starts with "PK\x03\x04")"));
  EXPECT_THAT(error(""), HasSubstr("is empty"));
  EXPECT_THAT(error("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("Git LFS pointer"));
  EXPECT_THAT(error("\r\n<!DOCTYPE html>"), HasSubstr("web page"));
  EXPECT_THAT(error(model("clip").str()), HasSubstr("mmproj"));
  EXPECT_THAT(error(model("mamba\x1b").str()), HasSubstr(R"(architecture "mamba\x1b")"));

  GgufBytes gguf = model();
  gguf.tensors.clear();
  EXPECT_THAT(error(gguf.str()), HasSubstr("no weights"));
  gguf.keys["general.type"] = "adapter";
  EXPECT_THAT(error(gguf.str()), HasSubstr("LoRA"));
}

TEST_F(Gguf, HugeCountsAreRefusedBeforeAnythingIsAllocated) {
  constexpr uint64_t kHuge = ~uint64_t{0};
  EXPECT_THAT(error(model().str().replace(8, 8, raw(kHuge))), HasSubstr("tensors, and the limit"));
  EXPECT_THAT(error(model().str().replace(16, 8, raw(kHuge))), HasSubstr("keys, and the limit"));
  EXPECT_THAT(error(model().str().replace(24, 8, raw(kHuge))), HasSubstr("passes the limit"));
  EXPECT_THAT(error(model("llama", {{"x", {9, raw(10) + raw(uint64_t{1} << 61)}}}).str()), HasSubstr("elements"));
  EXPECT_THAT(error(model("llama", {{"x", {9, raw(9) + raw(uint64_t{1})}}}).str()), HasSubstr("nested"));
  EXPECT_THAT(error(model("llama", {{"x", {13, ""}}}).str()), HasSubstr("unknown type 13"));
}

TEST_F(Gguf, BadTensorsAreNamed) {
  const std::string data(64, '\0');
  const std::vector<std::pair<GgufBytes::Entry, std::string>> cases{
      {{"t", {256}, data, 34}, "tensor t has the format TQ1_0"},
      {{"t", {256}, data, 40}, "tensor t has the format NVFP4"},
      {{"t", {256}, data, 256}, "tensor t has the unknown format 256"},
      {{"t", {33}, data, 2}, "Q4_0 needs a multiple of 32"},
      {{"t", {4, 0}, data}, "tensor t has the shape [0, 4]"},
      {{"t", {1ULL << 62, 4}, data}, "tensor t has the shape"},
      {{"t", {4, 1ULL << 32, 1ULL << 32}, data}, "does not fit 64 bits"},
      {{"t", {1, 1, 1, 1, 1}, data}, "5 dimensions"},
      {{"t", {4}, data, 0, 32}, "should be at 96"},
      {{"t\n", {4}, data}, R"(named "t\n")"},
      {{"token_embd.weight", {4}, data}, "occurs twice"},
      {{"blk.0.attn_q.weight", {1, 11}, data}, "give it 12 outputs"},
      {{"rope_freqs.weight", {4}, data}, "has 3 frequencies"},
      {{"rope_freqs.weight", {3}, data}, "rope_freqs.weight is 0"},
  };
  for (const auto& [tensor, message] : cases) {
    GgufBytes gguf = model();
    gguf.tensors.push_back(tensor);
    EXPECT_THAT(error(gguf.str()), HasSubstr(message));
  }
}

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

TEST_F(Gguf, RowsBeyondFourGibibytes) {
  constexpr size_t kRows = 524288;
  constexpr size_t kColumns = 2560;
  GgufBytes gguf = model();
  gguf.tensors = {{"big", {kColumns, kRows}, ""}};
  const std::filesystem::path path = folder.write("sparse.gguf", gguf.str());
  std::filesystem::resize_file(path, gguf.str().size() + (kRows - 1) * kColumns * sizeof(float));
  std::ofstream(path, std::ios::binary | std::ios::app) << raw_floats(counting(kColumns));
  EXPECT_EQ(read_floats(row_range(open_checkpoint(path).tensors.at("big"), kRows - 1, 1)), counting(kColumns));
}

TEST_F(Gguf, SplitModelOpensFromAnyShardOrItsFolder) {
  for (const auto& path :
       {write_shard(1, shard(1)), write_shard(2, shard(2)), write_shard(3, shard(3)), folder.path()}) {
    const Checkpoint checkpoint = open_checkpoint(path);
    ASSERT_THAT(checkpoint.tensors, ElementsAre(Key("t1"), Key("t2"), Key("t3")));
    EXPECT_THAT(read_floats(checkpoint.tensors.at("t3")), ElementsAre(3, 4));
  }
}

TEST_F(Gguf, FaultyShardsAreNamed) {
  const std::filesystem::path second = write_shard(2, shard(2));
  EXPECT_THAT(error_at(second), HasSubstr("m-00001-of-00003.gguf is missing"));
  write_shard(1, shard(1));
  EXPECT_THAT(error_at(second), HasSubstr("m-00003-of-00003.gguf is missing"));
  write_shard(3, shard(2));
  EXPECT_THAT(error_at(second), AllOf(HasSubstr("m-00003-of-00003.gguf"), HasSubstr("but it is shard 2 of 3")));
  write_shard(3, shard(3, 4));
  EXPECT_THAT(error_at(second), AllOf(HasSubstr("m-00003-of-00003.gguf"), HasSubstr("one with 4")));
  GgufBytes emptied = shard(3);
  emptied.tensors.clear();
  write_shard(3, emptied);
  EXPECT_THAT(error_at(second), HasSubstr("should hold 3 tensors, but hold 2"));

  EXPECT_THAT(error(shard(2).str()), HasSubstr("must end in -00002-of-00003.gguf"));
  EXPECT_THAT(error(shard(1).str() + shard(2).str() + shard(3).str()), HasSubstr("joined"));
}

TEST_F(Gguf, FolderMustHoldOneModel) {
  EXPECT_THAT(error_at(folder.path()), HasSubstr("holds no model"));
  folder.write("config.json", "{}");
  folder.write("mmproj-F16.gguf", model("clip").str());
  folder.write("mtp-a.gguf", hybrid().str());
  folder.write("._a.gguf", "resource fork");
  const std::filesystem::path only = folder.write("a.GGUF", model().str());
  EXPECT_EQ(open_checkpoint(folder.path()).path, only);
  folder.write("b.gguf", model().str());
  EXPECT_THAT(error_at(folder.path()), HasSubstr("2 GGUF models, such as a.GGUF and b.gguf"));
  EXPECT_THAT(error_at(folder.path() / "c.gguf"), HasSubstr("No such file"));
}

}  // namespace
}  // namespace tovrin
