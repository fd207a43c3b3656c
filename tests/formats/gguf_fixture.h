// Small GGUF models, for tests to alter and open.
#pragma once

#include "formats/checkpoint.h"
#include "formats/model_files.h"

namespace tovrin::test {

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
    return error_of([&] { open_checkpoint(path); });
  }

  std::string error(const std::string& bytes) const {
    const std::string message = error_at(folder.write("model.gguf", bytes));
    EXPECT_THAT(message, testing::HasSubstr("model.gguf"));
    return message;
  }

  TemporaryFolder folder;
};

}  // namespace tovrin::test
