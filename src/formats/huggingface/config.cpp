#include "formats/huggingface/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "formats/huggingface/gemma4_config.h"
#include "formats/huggingface/rope_config.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

enum class Windows : uint8_t { None, EveryLayer, EveryLayerIfAsked, LaterLayersIfAsked, AllButEverySixth };

// The defaults are those of transformers' configuration classes. Published files rely on them: Gemma 3 4B states
// little more than its width and depth. A 0 is worked out from other settings, or is a part that the family lacks.
struct Family {
  std::string_view model_type;
  std::string_view architecture;
  size_t layers, width, feed_forward_width, heads, kv_heads, head_dim, context;
  Windows windows;
  size_t experts = 0, experts_used = 0, expert_width = 0, shared_expert_width = 0;
};

constexpr std::array kFamilies{
    Family{"llama", "llama", 32, 4096, 11008, 32, 0, 0, 2048, Windows::None},
    Family{"mistral", "llama", 32, 4096, 14336, 32, 8, 0, 131072, Windows::EveryLayer},
    Family{"qwen2", "qwen2", 32, 4096, 22016, 32, 32, 0, 32768, Windows::LaterLayersIfAsked},
    Family{"qwen3", "qwen3", 32, 4096, 22016, 32, 32, 128, 32768, Windows::LaterLayersIfAsked},
    Family{"qwen3_moe", "qwen3moe", 24, 2048, 6144, 32, 4, 0, 32768, Windows::EveryLayerIfAsked, 128, 8, 768},
    Family{"qwen3_5", "qwen35", 32, 4096, 12288, 16, 4, 256, 32768, Windows::None},
    Family{"qwen3_5_moe", "qwen35moe", 40, 2048, 0, 16, 2, 256, 32768, Windows::None, 256, 8, 512, 512},
    Family{"gemma3", "gemma3", 26, 2304, 9216, 8, 4, 256, 131072, Windows::AllButEverySixth},
    Family{"gemma4", "gemma4", 30, 2304, 9216, 8, 4, 256, 131072, Windows::AllButEverySixth},
};

// These keep the language model's settings in text_config. Saved without its image encoder, a model has them at the
// top, and "_text" after its type.
bool is_multimodal(std::string_view type) {
  return type == "gemma3" || type == "gemma4" || type == "qwen3_5" || type == "qwen3_5_moe";
}

const Family& find_family(std::string_view type) {
  std::vector<std::string_view> types;
  for (const Family& family : kFamilies) {
    const bool is_text_part = is_multimodal(family.model_type) && type == fmt::format("{}_text", family.model_type);
    if (type == family.model_type || is_text_part) return family;
    types.push_back(family.model_type);
  }
  fail("the architecture {} is not supported. Choose a model of one of these: {}", quote(type), fmt::join(types, ", "));
}

void refuse_quantised(const JsonField& config) {
  // MLX writes `quantization`, and may repeat it as `quantization_config`.
  for (const std::string_view key : {"quantization", "quantization_config", "compression_config"}) {
    const JsonField quantization = config[key];
    if (!quantization.has_members()) continue;
    const std::string method = quantization["quant_method"].text(key == "quantization" ? "MLX" : "");
    fail("the weights are quantised{}, in a form that Tovrin does not read. Use the unquantised model or a GGUF file",
         method.empty() ? "" : " with " + quote(method));
  }
}

// For these a null is a lost value, not a request for the default.
void refuse_nulls(const JsonField& config) {
  for (const char* key : {"num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads",
                          "max_position_embeddings", "rms_norm_eps", "rope_theta", "query_pre_attn_scalar",
                          "num_experts", "num_local_experts", "num_experts_per_tok"}) {
    if (config[key].is_null() && !(std::string_view(key) == "num_experts" && config["enable_moe_block"].present())) {
      fail("{} should be a number, but is null", config[key].name());
    }
  }
}

void refuse_unsupported_features(const JsonField& config, bool is_gemma) {
  const char* activation_key = is_gemma ? "hidden_activation" : "hidden_act";
  const std::string activation = config[activation_key].text(is_gemma ? "gelu_pytorch_tanh" : "silu");
  const bool is_usual = is_gemma ? activation == "gelu_pytorch_tanh" || activation == "gelu_new"
                                 : activation == "silu" || activation == "swish";
  if (!is_usual) fail_unsupported(config[activation_key].name(), "the activation " + quote(activation));

  const auto refuse_if = [&](bool is_asked, const char* key, std::string_view feature) {
    if (is_asked) fail_unsupported(config[key].name(), feature);
  };
  refuse_if(config["attn_logit_softcapping"].present(), "attn_logit_softcapping", "a soft cap on attention scores");
  const JsonField both_ways = config["use_bidirectional_attention"];  // Gemma 4 may keep it to images
  refuse_if(both_ways.is_text() ? both_ways.text() != "vision" : both_ways.flag(false), "use_bidirectional_attention",
            "bidirectional attention");
  refuse_if(!config["is_causal"].flag(true), "is_causal", "bidirectional attention");
  refuse_if(config["rope_interleaved"].flag(false), "rope_interleaved", "interleaved RoPE");
}

// For each layer, whether it is of `other_type` and not full attention.
std::vector<bool> read_layer_types(const JsonField& field, size_t layers, std::string_view other_type) {
  const std::vector<JsonField> types = field.elements();
  if (types.size() != layers) fail("{} has {} entries for {} layers", field.name(), types.size(), layers);
  std::vector<bool> is_other;
  for (const JsonField& type : types) {
    is_other.push_back(type.text() != "full_attention");
    if (is_other.back() && type.text() != other_type) {
      fail_unsupported(type.name(), "a layer of type " + quote(type.text()));
    }
  }
  return is_other;
}

std::vector<size_t> read_windows(const JsonField& config, const Family& family, size_t layers) {
  const Windows rule = family.windows;
  const bool must_be_asked = rule == Windows::EveryLayerIfAsked || rule == Windows::LaterLayersIfAsked;
  const bool has_window = rule != Windows::None && !config["sliding_window"].is_null() &&
                          (!must_be_asked || config["use_sliding_window"].flag(false));
  const size_t window =
      has_window ? config["sliding_window"].size(kMaxContext, family.architecture == "gemma4" ? 512 : 4096) : 0;
  std::vector<size_t> windows(layers, window);
  if (!has_window || rule == Windows::EveryLayerIfAsked) return windows;

  if (config["layer_types"].present()) {
    const std::vector<bool> slides = read_layer_types(config["layer_types"], layers, "sliding_attention");
    for (size_t layer = 0; layer < layers; ++layer) windows[layer] = slides[layer] ? window : 0;
  } else if (rule == Windows::AllButEverySixth) {
    windows = periodic_windows(layers, window, config["sliding_window_pattern"].size(kMaxLayers, 6));
  } else if (rule == Windows::LaterLayersIfAsked) {
    const double first = config["max_window_layers"].number(28);
    for (size_t layer = 0; layer < layers && static_cast<double>(layer) < first; ++layer) windows[layer] = 0;
  }
  return windows;
}

ExpertSettings read_experts(const JsonField& config, const Family& family) {
  // transformers 5 saves Qwen3's num_experts under the other name.
  const JsonField count = config[config["num_local_experts"].present() ? "num_local_experts" : "num_experts"];
  ExpertSettings experts{.count = count.size(kMaxExperts, family.experts),
                         .used = config["num_experts_per_tok"].size(kMaxExperts, family.experts_used),
                         .width = config["moe_intermediate_size"].size(kMaxWidth, family.expert_width)};
  if (family.shared_expert_width > 0) {
    experts.shared_width = config["shared_expert_intermediate_size"].size(kMaxWidth, family.shared_expert_width);
  }
  if (family.architecture == "qwen3moe") experts.normalize = config["norm_topk_prob"].flag(false);
  return experts;
}

// Every decoder_sparse_step'th layer has experts, unless mlp_only_layers lists it.
std::vector<bool> read_dense_layers(const JsonField& config, size_t layers) {
  std::vector<bool> is_dense = all_but_every(config["decoder_sparse_step"].size(kMaxLayers, 1), layers);
  for (const JsonField& entry : config["mlp_only_layers"].elements()) {
    const int64_t layer = entry.integer();
    if (layer >= 0 && std::cmp_less(layer, layers)) is_dense[static_cast<size_t>(layer)] = true;
  }
  return is_dense;
}

DeltaNetSettings read_delta_net(const JsonField& config) {
  return {.key_heads = config["linear_num_key_heads"].size(kMaxHeads, 16),
          .value_heads = config["linear_num_value_heads"].size(kMaxHeads, 32),
          .key_dim = config["linear_key_head_dim"].size(kMaxHeadDim, 128),
          .value_dim = config["linear_value_head_dim"].size(kMaxHeadDim, 128),
          .taps = config["linear_conv_kernel_dim"].size(kMaxTaps, 4)};
}

std::vector<bool> read_recurrence(const JsonField& config, size_t layers) {
  if (config["layer_types"].present()) return read_layer_types(config["layer_types"], layers, "linear_attention");
  return all_but_every(config["full_attention_interval"].size(kMaxLayers, 4), layers);
}

}  // namespace

FolderConfig read_folder_config(const JsonField& root, std::string_view assumed_type) {
  const std::string type = assumed_type.empty() ? root["model_type"].text() : root["model_type"].text(assumed_type);
  const Family& family = find_family(type);
  const bool is_gemma = family.architecture.starts_with("gemma");
  const JsonField config = is_multimodal(type) ? root["text_config"] : root;
  refuse_quantised(root);
  refuse_quantised(config);
  refuse_nulls(config);
  refuse_unsupported_features(config, is_gemma);

  ModelSettings settings{.architecture = std::string(family.architecture)};
  settings.layers = config["num_hidden_layers"].size(kMaxLayers, family.layers);
  settings.width = config["hidden_size"].size(kMaxWidth, family.width);
  settings.heads = config["num_attention_heads"].size(kMaxHeads, family.heads);
  const bool shares_heads = family.kv_heads != 0 && !config["num_key_value_heads"].is_null();
  settings.kv_heads = config["num_key_value_heads"].size(kMaxHeads, shares_heads ? family.kv_heads : settings.heads);
  settings.head_dim =
      config["head_dim"].size(kMaxHeadDim, family.head_dim != 0 ? family.head_dim : settings.width / settings.heads);
  settings.trained_context = config["max_position_embeddings"].size(kMaxContext, family.context);
  settings.norm_epsilon = config["rms_norm_eps"].positive(1e-6);
  const double scalar =
      is_gemma ? config["query_pre_attn_scalar"].positive(256) : static_cast<double>(settings.head_dim);
  settings.attention_scale = static_cast<float>(1 / std::sqrt(scalar));
  if (is_gemma && config["final_logit_softcapping"].present()) {
    settings.logit_softcap = config["final_logit_softcapping"].positive();
  }
  settings.windows = read_windows(config, family, settings.layers);
  if (family.architecture == "gemma4") read_gemma4_config(config, settings);
  read_ropes(config, settings);
  if (family.experts > 0) settings.experts = read_experts(config, family);
  if (family.architecture == "qwen3moe") settings.is_dense = read_dense_layers(config, settings.layers);
  if (family.experts == 0 || std::ranges::count(settings.is_dense, true) > 0) {
    settings.feed_forward_width = config["intermediate_size"].size(kMaxWidth, family.feed_forward_width);
  }
  if (family.architecture.starts_with("qwen35")) {
    settings.gated_attention = true;
    settings.delta_net = read_delta_net(config);
    settings.is_recurrent = read_recurrence(config, settings.layers);
  }
  complete_settings(settings);
  return {std::move(settings), root["tie_word_embeddings"].flag(config["tie_word_embeddings"].flag(is_gemma))};
}

}  // namespace tovrin
