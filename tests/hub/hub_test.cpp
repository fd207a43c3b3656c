#include "hub/model_files.h"
#include "hub/names.h"
#include "support/support.h"

namespace tovrin {
namespace {

using ::testing::HasSubstr;

std::string chosen_file(const FileNames& files, std::string_view quant) {
  const std::vector<GgufModel> models = gguf_models(files);
  const GgufModel* model = choose_gguf(models, quant);
  return model != nullptr ? model->files.front() : "none";
}

TEST(HubNames, FollowTheHubsRules) {
  for (const char* name : {"a/b", "Qwen/Qwen2.5-1.5B_x", "a/b:Q4_0", "a/b:folder/m-Q4_0"}) {
    EXPECT_TRUE(parse_hub_name(name)) << name;
  }
  for (const char* name : {"", "a", "/a", "a/", "a/b/c", "./a", "a/..", "a--b/c", "a/b c", "a/b:", "a/b:c:d", "C:/a"}) {
    EXPECT_FALSE(parse_hub_name(name)) << name;
  }
}

TEST(HubNames, SafePathsStayInside) {
  for (const char* path : {"a", "a/b.c", ".a/..b", "a b/é"}) EXPECT_TRUE(is_safe_relative_path(path)) << path;
  for (const char* path : {"", "/a", "a/", "a//b", ".", "..", "a/../b", "a/..", "a\\b", "C:a", "a\nb"}) {
    EXPECT_FALSE(is_safe_relative_path(path)) << path;
  }
  EXPECT_FALSE(is_safe_relative_path(std::string_view("a\0b", 3)));
}

TEST(GgufModels, ReadTheQuantFromTheWaysThatPublishersNameFiles) {
  const std::pair<const char*, const char*> cases[] = {
      {"Llama-3.2-3B-Instruct-Q4_K_M.gguf", "Q4_K_M"},
      {"qwen2.5-7b-instruct-q4_k_m-00001-of-00002.gguf", "Q4_K_M"},
      {"qwen2.5-1.5b-instruct-fp16.gguf", "F16"},
      {"tinyllama-1.1b-chat-v1.0.Q4_0.gguf", "Q4_0"},
      {"model.i1-IQ4_XS.gguf", "IQ4_XS"},
      {"Qwen3-4B-UD-Q4_K_XL.gguf", "UD-Q4_K_XL"},
      {"model-Q4_0_4_8.gguf", "Q4_0_4_8"},
      {"my_model_q8_0.GGUF", "Q8_0"},
      {"model-bf16-Q8_0-imatrix.gguf", "Q8_0"},
      {"BF16/model.gguf", "BF16"},
      {"QwQ-32B-F1.gguf", ""},
  };
  for (const auto& [file, quant] : cases) EXPECT_EQ(gguf_models({file}).at(0).quant, quant) << file;
}

TEST(GgufModels, MatchWholeQuantsOnly) {
  const FileNames files = {"m-BF16.gguf", "m-IQ4_NL.gguf", "m-Q4_0_4_4.gguf", "m-Q6_K_L.gguf", "mmproj-m-F16.gguf"};
  for (const char* quant : {"F16", "Q4_NL", "Q4_0", "Q6_K", "Q6"})
    EXPECT_EQ(chosen_file(files, quant), "none") << quant;
  EXPECT_EQ(chosen_file(files, "q6_k_l"), "m-Q6_K_L.gguf");
}

TEST(GgufModels, DefaultToTheBestThatRuns) {
  FileNames files = {"m-Q2_K.gguf", "m-Q5_K_M.gguf"};
  EXPECT_EQ(chosen_file(files, ""), "none");
  for (const char* better :
       {"m-f32.gguf", "m-f16.gguf", "m-Q6_K.gguf", "m-Q8_0.gguf", "m-Q4_0.gguf", "m-Q4_K_M.gguf"}) {
    files.insert(better);
    EXPECT_EQ(chosen_file(files, ""), better);
  }
  EXPECT_EQ(chosen_file({"model.gguf", "imatrix.gguf", "mmproj.gguf"}, ""), "model.gguf");
  EXPECT_EQ(chosen_file({"m-MTP-Q8_0.gguf", "mtp-m-Q4_K_M.gguf", "MTP/mtp-m-Q4_0.gguf"}, ""), "m-MTP-Q8_0.gguf");
}

TEST(GgufModels, NeverGuessBetweenTwoModels) {
  const FileNames files = {"m-1B-Q8_0.gguf", "m-3B-Q8_0.gguf"};
  EXPECT_THAT(test::error_of([&] { chosen_file(files, "Q8_0"); }), HasSubstr("m-1B-Q8_0, m-3B-Q8_0"));
  EXPECT_EQ(chosen_file(files, "m-3b-q8_0"), "m-3B-Q8_0.gguf");
  EXPECT_EQ(chosen_file(files, "m-1B-Q8_0.gguf"), "m-1B-Q8_0.gguf");
}

TEST(GgufModels, PreferAWholeFileToItsShards) {
  const FileNames files = {"m-q4_0-00001-of-00002.gguf", "m-q4_0-00002-of-00002.gguf", "m-q4_0.gguf"};
  EXPECT_EQ(chosen_file(files, "Q4_0"), "m-q4_0.gguf");
}

}  // namespace
}  // namespace tovrin
