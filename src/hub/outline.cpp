#include "hub/outline.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

namespace tovrin {
namespace {

constexpr std::array kStandInFormats{WeightFormat::Q2_K, WeightFormat::Q3_K, WeightFormat::Q4_0, WeightFormat::Q5_0,
                                     WeightFormat::Q6_K, WeightFormat::Q8_0, WeightFormat::F16};
// Publishers keep the rest of a mixture finer than its experts: Q6_K, even beside experts of two or three bits.
constexpr double kBytesPerWeightBesideExperts = 210.0 / 256;

// Lists a model's tensors under GGUF's names.
class Outliner {
 public:
  explicit Outliner(const CatalogueEntry& entry) : s_(entry.settings) {
    matrix("token_embd", entry.vocabulary, s_.width);
    if (entry.has_own_head) matrix("output", entry.vocabulary, s_.width);
    floats("output_norm.weight", s_.width);
    if (s_.per_layer_width > 0) per_layer_tables(entry.vocabulary);
    for (size_t layer = 0; layer < s_.layers; ++layer) {
      prefix_ = fmt::format("blk.{}.", layer);
      norms();
      s_.has_delta_net(layer) ? delta_net() : attention(layer);
      s_.has_experts(layer) ? mixture() : feed_forward("", s_.dense_width(layer));
      if (s_.per_layer_width > 0) per_layer_branch();
    }
  }

  std::vector<Tensor> fixed;  // whose formats do not follow the file's size
  std::vector<Tensor> matrices;
  std::vector<Tensor> experts;

 private:
  void floats(std::string_view name, size_t columns, size_t rows = 1) {
    fixed.push_back({.name = prefix_ + std::string(name), .rows = rows, .columns = columns});
  }

  void matrix(std::string_view name, size_t rows, size_t columns, size_t stacked = 1) {
    (stacked > 1 ? experts : matrices)
        .push_back({.name = fmt::format("{}{}.weight", prefix_, name), .rows = stacked * rows, .columns = columns});
  }

  void norms() {
    const bool is_gemma = s_.architecture.starts_with("gemma");
    const bool is_hybrid = s_.architecture.starts_with("qwen35");
    floats("attn_norm.weight", s_.width);
    if (!is_hybrid) floats("ffn_norm.weight", s_.width);
    if (is_hybrid || is_gemma) floats("post_attention_norm.weight", s_.width);
    if (is_gemma) floats("post_ffw_norm.weight", s_.width);
  }

  void attention(size_t layer) {
    const auto [kv_heads, head_dim] = s_.key_heads(layer);
    const size_t queries = s_.heads * head_dim;
    const bool has_norms = s_.architecture != "llama" && s_.architecture != "qwen2";
    matrix("attn_q", queries, s_.width);
    if (s_.gated_attention) matrix("attn_q_gate", queries, s_.width);
    matrix("attn_output", s_.width, queries);
    if (has_norms) floats("attn_q_norm.weight", head_dim);
    if (layer >= s_.storing_layers()) return;
    for (const char* name : {"attn_k", "attn_v"}) matrix(name, kv_heads * head_dim, s_.width);
    if (has_norms) floats("attn_k_norm.weight", head_dim);
  }

  // The large table stays on disk, so its share matters. These are the formats that it has in 4-bit files.
  void per_layer_tables(size_t vocabulary) {
    const size_t all_layers = s_.layers * s_.per_layer_width;
    fixed.push_back({.name = "per_layer_token_embd.weight",
                     .format = WeightFormat::Q6_K,
                     .rows = vocabulary,
                     .columns = all_layers});
    fixed.push_back(
        {.name = "per_layer_model_proj.weight", .format = WeightFormat::BF16, .rows = all_layers, .columns = s_.width});
    floats("per_layer_proj_norm.weight", s_.per_layer_width);
  }

  void per_layer_branch() {
    matrix("inp_gate", s_.per_layer_width, s_.width);
    matrix("proj", s_.width, s_.per_layer_width);
    floats("post_norm.weight", s_.width);
  }

  void delta_net() {
    const DeltaNetSettings& net = s_.delta_net;
    const size_t values = net.value_heads * net.value_dim;
    matrix("attn_qkv", net.channels(), s_.width);
    matrix("attn_gate", values, s_.width);
    matrix("ssm_out", s_.width, values);
    for (const char* name : {"ssm_alpha.weight", "ssm_beta.weight"}) floats(name, s_.width, net.value_heads);
    for (const char* name : {"ssm_a", "ssm_dt.bias"}) floats(name, net.value_heads);
    floats("ssm_conv1d.weight", net.taps, net.channels());
    floats("ssm_norm.weight", net.value_dim);
  }

  void feed_forward(const std::string& suffix, size_t width, size_t stacked = 1) {
    for (const char* name : {"ffn_gate", "ffn_up"}) matrix(name + suffix, width, s_.width, stacked);
    matrix("ffn_down" + suffix, s_.width, width, stacked);
  }

  void mixture() {
    floats("ffn_gate_inp.weight", s_.width, s_.experts.count);
    feed_forward("_exps", s_.experts.width, s_.experts.count);
    if (s_.experts.shared_width == 0) return;
    floats("ffn_gate_inp_shexp.weight", s_.width);
    feed_forward("_shexp", s_.experts.shared_width);
  }

  const ModelSettings& s_;
  std::string prefix_;
};

double count_weights(const Tensor& tensor) { return static_cast<double>(tensor.rows * tensor.columns); }

double count_weights(const std::vector<Tensor>& tensors) {
  double weights = 0;
  for (const Tensor& tensor : tensors) weights += count_weights(tensor);
  return weights;
}

// Each matrix takes the format that comes nearest to its share of what is left, so the errors do not add up.
void share_out(double bytes, std::vector<Tensor>& matrices) {
  double weights = count_weights(matrices);
  for (Tensor& matrix : matrices) {
    const double share = bytes * count_weights(matrix) / weights;
    matrix.format = std::ranges::min(kStandInFormats, {}, [&](WeightFormat format) {
      const FormatInfo& info = format_info(format);
      if (matrix.columns % info.block_weights != 0) return HUGE_VAL;
      return std::abs(static_cast<double>(matrix.rows * info.row_bytes(matrix.columns)) - share);
    });
    bytes -= static_cast<double>(matrix.bytes());
    weights -= count_weights(matrix);
  }
}

}  // namespace

Checkpoint outline_checkpoint(const CatalogueEntry& entry) {
  Outliner parts(entry);
  auto bytes = static_cast<double>(entry.size_bytes);
  for (const Tensor& tensor : parts.fixed) bytes -= static_cast<double>(tensor.bytes());
  const double shared = parts.experts.empty() ? bytes : count_weights(parts.matrices) * kBytesPerWeightBesideExperts;
  share_out(shared, parts.matrices);
  share_out(bytes - shared, parts.experts);

  Checkpoint outline{.path = entry.name, .container = entry.container, .name = entry.name, .settings = entry.settings};
  for (const std::vector<Tensor>* tensors : {&parts.fixed, &parts.matrices, &parts.experts}) {
    for (const Tensor& tensor : *tensors) outline.tensors.emplace(tensor.name, tensor);
  }
  return outline;
}

}  // namespace tovrin
