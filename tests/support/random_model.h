// Checkpoints with random weights, held in memory.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <random>
#include <vector>

#include "formats/checkpoint.h"
#include "support/random_tensor.h"

namespace tovrin::test {

struct ModelShape {
  std::string architecture = "gemma3";
  WeightFormat format = WeightFormat::F32;
  size_t layers = 2;
  size_t width = 37;
  size_t feed_forward_width = 53;
  size_t heads = 6;
  size_t kv_heads = 2;
  size_t head_dim = 10;
  size_t vocabulary = 83;
  size_t window = 0;  // of the even layers
  float branch_gain = 1;
  ExpertSettings experts;
  DeltaNetSettings delta_net;  // of the even layers
};

// Delta nets, gated attention and experts, with no two sizes alike. It ends in a delta net.
inline ModelShape hybrid_shape() {
  return {.architecture = "qwen35moe",
          .layers = 3,
          .experts = {.count = 7, .used = 3, .width = 19, .shared_width = 23},
          .delta_net = {.key_heads = 2, .value_heads = 4, .key_dim = 9, .value_dim = 11, .taps = 4}};
}

inline void add(Checkpoint& checkpoint, const Tensor& tensor) { checkpoint.tensors[tensor.name] = tensor; }

inline Checkpoint random_checkpoint(const ModelShape& shape) {
  std::mt19937 random(1);
  Checkpoint checkpoint{.path = "random"};
  checkpoint.settings = {.architecture = shape.architecture,
                         .layers = shape.layers,
                         .width = shape.width,
                         .feed_forward_width = shape.feed_forward_width,
                         .heads = shape.heads,
                         .kv_heads = shape.kv_heads,
                         .head_dim = shape.head_dim,
                         .trained_context = 1024,
                         .norm_epsilon = 1e-6F,
                         .attention_scale = 2 / std::sqrt(static_cast<float>(shape.head_dim)),
                         .rope = {.width = shape.head_dim, .base = 1e5F},
                         .window_rope = {.width = shape.head_dim}};
  const bool is_hybrid = shape.architecture.starts_with("qwen35");
  checkpoint.settings.gated_attention = is_hybrid;
  checkpoint.settings.experts = shape.experts;
  checkpoint.settings.delta_net = shape.delta_net;

  std::string prefix;
  const auto matrix = [&](const std::string& name, size_t rows, size_t columns) {
    const float spread = 2 / std::sqrt(static_cast<float>(columns));
    add(checkpoint, random_tensor(random, prefix + name + ".weight", shape.format, rows, columns, spread));
  };
  const auto vector = [&](const char* name, size_t count, float gain = 1) {
    add(checkpoint, float_tensor(prefix + name, 1, random_floats(random, count, gain / 2, gain)));
  };
  const auto attention = [&] {
    matrix("attn_q", shape.heads * shape.head_dim, shape.width);
    matrix("attn_k", shape.kv_heads * shape.head_dim, shape.width);
    matrix("attn_v", shape.kv_heads * shape.head_dim, shape.width);
    matrix("attn_output", shape.width, shape.heads * shape.head_dim);
    if (is_hybrid) matrix("attn_q_gate", shape.heads * shape.head_dim, shape.width);
    if (shape.architecture == "llama") {
      vector("attn_v.bias", shape.kv_heads * shape.head_dim, 0.2F);
    } else {
      vector("attn_q_norm.weight", shape.head_dim);
      vector("attn_k_norm.weight", shape.head_dim);
    }
  };
  const auto delta_net = [&](const DeltaNetSettings& net) {
    matrix("attn_qkv", net.channels(), shape.width);
    matrix("attn_gate", net.value_heads * net.value_dim, shape.width);
    matrix("ssm_alpha", net.value_heads, shape.width);
    matrix("ssm_beta", net.value_heads, shape.width);
    matrix("ssm_out", shape.width, net.value_heads * net.value_dim);
    add(checkpoint, float_tensor(prefix + "ssm_conv1d.weight", net.channels(),
                                 random_floats(random, net.channels() * net.taps, 1)));
    vector("ssm_a", net.value_heads, -0.02F);  // slow to forget, so that a wrong state shows long after
    vector("ssm_dt.bias", net.value_heads, 0.2F);
    vector("ssm_norm.weight", net.value_dim);
  };
  const auto feed_forward = [&](const std::string& suffix, size_t count, size_t width) {
    matrix("ffn_gate" + suffix, count * width, shape.width);
    matrix("ffn_up" + suffix, count * width, shape.width);
    matrix("ffn_down" + suffix, count * shape.width, width);
  };
  const auto experts = [&] {
    matrix("ffn_gate_inp", shape.experts.count, shape.width);
    feed_forward("_exps", shape.experts.count, shape.experts.width);
    if (shape.experts.shared_width == 0) return;
    matrix("ffn_gate_inp_shexp", 1, shape.width);
    feed_forward("_shexp", 1, shape.experts.shared_width);
  };

  matrix("token_embd", shape.vocabulary, shape.width);
  matrix("output", shape.vocabulary, shape.width);
  vector("output_norm.weight", shape.width);
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    prefix = fmt::format("blk.{}.", layer);
    checkpoint.settings.windows.push_back(layer % 2 == 0 ? shape.window : 0);
    checkpoint.settings.is_recurrent.push_back(is_hybrid && layer % 2 == 0);
    checkpoint.settings.is_recurrent.back() ? delta_net(shape.delta_net) : attention();
    shape.experts.count > 0 ? experts() : feed_forward("", 1, shape.feed_forward_width);
    vector("attn_norm.weight", shape.width);
    vector(is_hybrid ? "post_attention_norm.weight" : "ffn_norm.weight", shape.width);
    if (shape.architecture == "gemma3") {
      vector("post_attention_norm.weight", shape.width, shape.branch_gain);
      vector("post_ffw_norm.weight", shape.width, shape.branch_gain);
    }
  }
  return checkpoint;
}

// For a hybrid: the block's layer is a copy of layer 1, which has attention.
inline void add_prediction_block(Checkpoint& checkpoint, const Tensor& joined_projection) {
  std::mt19937 random(2);
  TensorMap block{{"blk.0.nextn.eh_proj.weight", joined_projection}};
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (name.starts_with("blk.1.")) block.emplace("blk.0." + name.substr(6), tensor);
  }
  for (const char* norm : {"enorm", "hnorm"}) {
    const std::string name = fmt::format("blk.0.nextn.{}.weight", norm);
    block.emplace(name, float_tensor(name, 1, random_floats(random, checkpoint.settings.width, 0.5F, 1)));
  }
  checkpoint.read_prediction_block = [block](const ModelSettings& /*settings*/) { return block; };
}

inline std::vector<Token> random_tokens(size_t count, size_t vocabulary, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random() % vocabulary);
  return tokens;
}

}  // namespace tovrin::test
