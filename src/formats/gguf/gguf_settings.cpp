#include "formats/gguf/gguf_settings.h"

#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

// The keys under one architecture's prefix. A getter without a fallback needs its key.
class Keys {
 public:
  Keys(const GgufFile& gguf, std::string architecture) : gguf_(gguf), architecture_(std::move(architecture)) {}

  std::string full(std::string_view key) const { return fmt::format("{}.{}", architecture_, key); }
  bool is_array(std::string_view key) const { return gguf_.is_array(full(key)); }

  template <typename T>
  std::optional<T> find(std::string_view key) const {
    return gguf_.find<T>(full(key));
  }

  // Writers use 0 for a feature that is off.
  bool is_on(std::string_view key) const { return find<double>(key).value_or(0) != 0; }

  size_t size(std::string_view key, size_t limit, std::optional<size_t> fallback = {}) const {
    const int64_t value =
        fallback ? find<int64_t>(key).value_or(static_cast<int64_t>(*fallback)) : gguf_.get<int64_t>(full(key));
    return positive_size(full(key), value, limit);
  }

  float number(std::string_view key, std::optional<float> fallback = {}) const {
    if (fallback && !is_on(key)) return *fallback;
    return positive_float(full(key), gguf_.get<double>(full(key)));
  }

 private:
  const GgufFile& gguf_;
  std::string architecture_;
};

std::string read_architecture(const GgufFile& gguf) {
  const std::string type = gguf.find<std::string>("general.type").value_or("model");
  if (type == "adapter") fail("this is a LoRA adapter, not a model. Merge it into its base model first");
  if (type == "imatrix") fail("this is an importance matrix, not a model. Name the model's own file");
  std::string architecture = gguf.get<std::string>("general.architecture");
  if (architecture == "clip") {
    fail("this is a model's image encoder (mmproj), not the model. Name the GGUF file that was published beside it");
  }
  if (architecture != "llama" && architecture != "qwen2" && architecture != "qwen3" && architecture != "gemma3") {
    fail("the architecture {} is not supported. Choose a llama, qwen2, qwen3 or gemma3 model", quote(architecture));
  }
  return architecture;
}

void refuse_unsupported_features(const Keys& keys, bool is_gemma) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kFeatures{{
      {"expert_count", "a mixture of experts"},
      {"attn_logit_softcapping", "a soft cap on attention scores"},
      {"attention.clamp_kqv", "clamped queries, keys and values"},
      {"attention.max_alibi_bias", "ALiBi"},
      {"pooling_type", "pooled embeddings instead of text"},
      {"rope.scaling.yarn_log_multiplier", "DeepSeek's variant of YaRN"},
      {"rope.scaling.alpha", "dynamic RoPE scaling"},
  }};
  for (const auto& [key, feature] : kFeatures) {
    if (keys.is_on(key)) fail_unsupported(keys.full(key), feature);
  }
  if (keys.find<bool>("attention.causal") == false) {
    fail_unsupported(keys.full("attention.causal"), "bidirectional attention");
  }
  const std::optional<std::string> activation = keys.find<std::string>("hidden_activation");
  if (activation && *activation != (is_gemma ? "gelu_pytorch_tanh" : "silu")) {
    fail_unsupported(keys.full("hidden_activation"), "the activation " + quote(*activation));
  }
}

// rope.scaling.yarn_attn_factor is not read, as in llama.cpp. The converter fills it from either of two settings
// that mean different things, and transformers ignores the one that published models use.
void read_yarn(const Keys& keys, float factor, size_t trained_context, RopeSettings& rope) {
  if (keys.find<double>("rope.scaling.yarn_ext_factor").value_or(1) != 1) {
    fail_unsupported(keys.full("rope.scaling.yarn_ext_factor"), "partial extrapolation");
  }
  rope.yarn.factor = factor;
  rope.yarn.original_context = keys.size("rope.scaling.original_context_length", kMaxContext, trained_context);
  rope.yarn.beta_fast = keys.number("rope.scaling.yarn_beta_fast", rope.yarn.beta_fast);
  rope.yarn.beta_slow = keys.number("rope.scaling.yarn_beta_slow", rope.yarn.beta_slow);
  rope.magnitude *= yarn_magnitude(factor);
}

RopeSettings read_rope(const Keys& keys, const ModelSettings& settings) {
  RopeSettings rope;
  rope.width = keys.size("rope.dimension_count", kMaxHeadDim, settings.head_dim);
  // The default is far from Gemma's base, so a Gemma file without the key would quietly go wrong.
  rope.base =
      keys.number("rope.freq_base", settings.architecture == "gemma3" ? std::nullopt : std::optional(rope.base));
  rope.magnitude = keys.number("rope.scaling.attn_factor", 1);

  const std::string type = keys.find<std::string>("rope.scaling.type").value_or("linear");
  const float factor = keys.number("rope.scaling.factor", keys.number("rope.scale_linear", 1));
  if (type == "linear") {
    scale_linearly(rope, factor);
  } else if (type == "yarn") {
    read_yarn(keys, factor, settings.trained_context, rope);
  } else if (type != "none") {
    fail_unsupported(keys.full("rope.scaling.type"), "the RoPE scaling " + quote(type));
  }
  return rope;
}

std::vector<size_t> read_gemma_windows(const Keys& keys, size_t layers) {
  constexpr std::string_view kPattern = "attention.sliding_window_pattern";
  const size_t window = keys.is_on("attention.sliding_window") ? keys.size("attention.sliding_window", kMaxContext) : 0;
  if (!keys.is_array(kPattern)) return periodic_windows(layers, window, keys.size(kPattern, kMaxLayers, 6));

  const std::vector<int64_t> slides = *keys.find<std::vector<int64_t>>(kPattern);
  if (slides.size() != layers) fail("{} has {} entries for {} layers", keys.full(kPattern), slides.size(), layers);
  std::vector<size_t> windows(layers);
  for (size_t layer = 0; layer < layers; ++layer) windows[layer] = slides[layer] != 0 ? window : 0;
  return windows;
}

// GGUF omits Gemma's query_pre_attn_scalar. It is the head size in all but the 27B model, which has 62 layers.
float default_attention_scale(const ModelSettings& settings) {
  const bool is_gemma_27b = settings.architecture == "gemma3" && settings.layers == 62;
  const double scalar = is_gemma_27b ? static_cast<double>(settings.width) / static_cast<double>(settings.heads)
                                     : static_cast<double>(settings.head_dim);
  return static_cast<float>(1 / std::sqrt(scalar));
}

}  // namespace

ModelSettings read_gguf_settings(const GgufFile& gguf) {
  ModelSettings settings{.architecture = read_architecture(gguf)};
  const bool is_gemma = settings.architecture == "gemma3";
  const Keys keys(gguf, settings.architecture);
  refuse_unsupported_features(keys, is_gemma);

  settings.layers = keys.size("block_count", kMaxLayers);
  settings.width = keys.size("embedding_length", kMaxWidth);
  settings.feed_forward_width = keys.size("feed_forward_length", kMaxWidth);
  settings.heads = keys.size("attention.head_count", kMaxHeads);
  settings.kv_heads = keys.size("attention.head_count_kv", kMaxHeads, settings.heads);
  settings.head_dim = keys.size("attention.key_length", kMaxHeadDim, settings.width / settings.heads);
  if (keys.size("attention.value_length", kMaxHeadDim, settings.head_dim) != settings.head_dim) {
    fail_unsupported(keys.full("attention.value_length"), "keys and values of different lengths");
  }
  settings.trained_context = keys.size("context_length", kMaxContext);
  settings.norm_epsilon = keys.number("attention.layer_norm_rms_epsilon");
  settings.attention_scale = keys.number("attention.scale", default_attention_scale(settings));
  settings.logit_softcap = keys.number("final_logit_softcapping", 0);

  settings.rope = read_rope(keys, settings);
  if (is_gemma) {
    settings.windows = read_gemma_windows(keys, settings.layers);
    settings.window_rope = {.width = settings.rope.width, .base = keys.number("rope.freq_base_swa", 10000)};
  } else {
    settings.windows.resize(settings.layers);
    settings.window_rope = settings.rope;
  }
  complete_settings(settings);
  return settings;
}

}  // namespace tovrin
