#include "formats/gguf/gguf_settings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "base/error.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

constexpr auto kArchitectures =
    std::to_array<std::string_view>({"llama", "qwen2", "qwen3", "qwen3moe", "qwen35", "qwen35moe", "gemma3", "gemma4"});

// The keys under one architecture's prefix. A getter without a fallback needs its key.
class Keys {
 public:
  Keys(const GgufFile& gguf, std::string architecture) : gguf_(gguf), architecture_(std::move(architecture)) {}

  std::string full(std::string_view key) const { return fmt::format("{}.{}", architecture_, key); }
  bool has(std::string_view key) const { return gguf_.contains(full(key)); }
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

  // An array with an entry for each block.
  std::vector<int64_t> per_block(std::string_view key) const {
    std::vector<int64_t> values = gguf_.get<std::vector<int64_t>>(full(key));
    const size_t blocks = size("block_count", kMaxLayers);
    if (values.size() != blocks) fail("{} has {} entries for {} layers", full(key), values.size(), blocks);
    return values;
  }

  // A size that may be given for each block, with 0 for the blocks that have no such part.
  // Only the blocks that are `among` count, if that is given.
  size_t block_size(std::string_view key, size_t limit, std::optional<size_t> fallback = {},
                    const std::vector<bool>& among = {}) const {
    if (!is_array(key)) return size(key, limit, fallback);
    std::vector<int64_t> values = per_block(key);
    for (size_t block = 0; block < among.size(); ++block) values[block] = among[block] ? values[block] : 0;
    std::erase(values, 0);
    if (std::ranges::adjacent_find(values, std::not_equal_to()) != values.end()) {
      fail_unsupported(full(key), "a size that differs between layers");
    }
    return positive_size(full(key), values.empty() ? 0 : values.front(), limit);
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
  if (std::ranges::count(kArchitectures, architecture) == 0) {
    fail("the architecture {} is not supported. Choose a model of one of these: {}", quote(architecture),
         fmt::join(kArchitectures, ", "));
  }
  return architecture;
}

void refuse_unsupported_features(const Keys& keys, bool is_gemma) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kFeatures{{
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
  // The defaults are those of the first Llama files, which lack the keys. Other models would quietly go wrong with
  // them.
  const bool turns_whole_heads = !settings.architecture.starts_with("qwen35");
  rope.width = keys.size("rope.dimension_count", kMaxHeadDim,
                         turns_whole_heads ? std::optional(settings.head_dim) : std::nullopt);
  const bool may_lack_base = settings.architecture == "llama" || settings.architecture == "qwen2";
  rope.base = keys.number("rope.freq_base", may_lack_base ? std::optional(rope.base) : std::nullopt);
  rope.magnitude = keys.number("rope.scaling.attn_factor", 1);

  // Text has the same position on the first three axes, so however they share the pairs, this is plain RoPE.
  const auto axes = keys.find<std::vector<int64_t>>("rope.dimension_sections");
  if (axes && axes->size() > 3 && axes->at(3) != 0) {
    fail_unsupported(keys.full("rope.dimension_sections"), "a fourth axis of position");
  }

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

  const std::vector<int64_t> slides = keys.per_block(kPattern);
  std::vector<size_t> windows(layers);
  for (size_t layer = 0; layer < layers; ++layer) windows[layer] = slides[layer] != 0 ? window : 0;
  return windows;
}

ExpertSettings read_experts(const Keys& keys, bool has_shared_expert) {
  constexpr int64_t kSoftmax = 1;  // in llama.cpp's llama_expert_gating_func_type
  if (keys.is_on("expert_gating_func") && keys.find<int64_t>("expert_gating_func") != kSoftmax) {
    fail_unsupported(keys.full("expert_gating_func"), "a router without a softmax");
  }
  if (keys.number("expert_weights_scale", 1) != 1)
    fail_unsupported(keys.full("expert_weights_scale"), "scaled experts");
  if (keys.number("expert_group_count", 1) != 1) fail_unsupported(keys.full("expert_group_count"), "groups of experts");
  return {.count = keys.size("expert_count", kMaxExperts),
          .used = keys.block_size("expert_used_count", kMaxExperts),
          .width = keys.block_size("expert_feed_forward_length", kMaxWidth),
          .shared_width = has_shared_expert ? keys.size("expert_shared_feed_forward_length", kMaxWidth) : 0,
          .normalize = keys.find<bool>("expert_weights_norm").value_or(true)};
}

// GGUF states a delta net in the keys of a state-space model.
DeltaNetSettings read_delta_net(const Keys& keys) {
  const size_t value_heads = keys.size("ssm.time_step_rank", kMaxHeads);
  const size_t values = keys.size("ssm.inner_size", value_heads * kMaxHeadDim);
  if (values % value_heads != 0) {
    fail("{} is {}, but it must be a multiple of the {} value heads", keys.full("ssm.inner_size"), values, value_heads);
  }
  return {.key_heads = keys.size("ssm.group_count", kMaxHeads),
          .value_heads = value_heads,
          .key_dim = keys.size("ssm.state_size", kMaxHeadDim),
          .value_dim = values / value_heads,
          .taps = keys.size("ssm.conv_kernel", kMaxTaps)};
}

std::vector<bool> read_recurrence(const Keys& keys, size_t layers) {
  constexpr std::string_view kList = "attention.recurrent_layers";
  if (!keys.has(kList)) return all_but_every(keys.size("full_attention_interval", kMaxLayers, 4), layers);
  const std::vector<int64_t> flags = keys.per_block(kList);
  return {flags.begin(), flags.begin() + static_cast<ptrdiff_t>(layers)};
}

// For each layer, whether `test` holds for its number.
template <typename Test>
std::vector<bool> layers_where(const ModelSettings& settings, Test test) {
  std::vector<bool> flags(settings.layers);
  for (size_t layer = 0; layer < settings.layers; ++layer) flags[layer] = test(layer);
  return flags;
}

// The sizes that differ between its layers. The windows are known by now.
void read_gemma4(const Keys& keys, ModelSettings& s) {
  constexpr std::string_view kKeyHeads = "attention.head_count_kv";
  const std::vector<bool> slides = layers_where(s, [&](size_t layer) { return s.windows[layer] > 0; });
  const std::vector<bool> is_full = layers_where(s, [&](size_t layer) { return !slides[layer]; });
  s.kv_heads = keys.block_size(kKeyHeads, kMaxHeads, s.heads, is_full);
  if (std::ranges::count(slides, true) > 0) {
    s.window_heads = {keys.block_size(kKeyHeads, kMaxHeads, s.heads, slides),
                      keys.size("attention.key_length_swa", kMaxHeadDim)};
    if (keys.size("attention.value_length_swa", kMaxHeadDim, s.window_heads->dim) != s.window_heads->dim) {
      fail_unsupported(keys.full("attention.value_length_swa"), "keys and values of different lengths");
    }
    s.window_rope.width = keys.size("rope.dimension_count_swa", kMaxHeadDim, s.window_heads->dim);
  }
  if (keys.is_on("attention.shared_kv_layers"))
    s.borrowing_layers = keys.size("attention.shared_kv_layers", s.layers - 1);
  if (keys.is_on("embedding_length_per_layer_input")) {
    s.per_layer_width = keys.size("embedding_length_per_layer_input", kMaxWidth / s.layers);
  }

  const auto dense_width = [&](bool of_borrowers) {
    return keys.block_size("feed_forward_length", kMaxWidth, {}, layers_where(s, [&](size_t layer) {
                             return (layer >= s.storing_layers()) == of_borrowers;
                           }));
  };
  s.feed_forward_width = dense_width(false);
  s.doubles_borrowers = s.borrowing_layers > 0 && dense_width(true) != s.feed_forward_width;
  if (keys.is_on("expert_count")) s.experts = read_experts(keys, false);
}

}  // namespace

// GGUF omits Gemma's query_pre_attn_scalar. It is the head size in all but the 27B model, which has 62 layers.
float default_attention_scale(const ModelSettings& settings) {
  if (settings.architecture == "gemma4") return 1;
  const bool is_gemma_27b = settings.architecture == "gemma3" && settings.layers == 62;
  const double scalar = is_gemma_27b ? static_cast<double>(settings.width) / static_cast<double>(settings.heads)
                                     : static_cast<double>(settings.head_dim);
  return static_cast<float>(1 / std::sqrt(scalar));
}

GgufSettings read_gguf_settings(const GgufFile& gguf) {
  ModelSettings settings{.architecture = read_architecture(gguf)};
  const bool is_gemma = settings.architecture.starts_with("gemma");
  const Keys keys(gguf, settings.architecture);
  refuse_unsupported_features(keys, is_gemma);

  const size_t blocks = keys.size("block_count", kMaxLayers);
  const size_t prediction_blocks =
      keys.is_on("nextn_predict_layers") ? keys.size("nextn_predict_layers", blocks - 1) : 0;
  settings.layers = blocks - prediction_blocks;
  settings.width = keys.size("embedding_length", kMaxWidth);
  settings.heads = keys.block_size("attention.head_count", kMaxHeads);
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

  const bool is_hybrid = settings.architecture.starts_with("qwen35");
  if (is_hybrid) {
    settings.gated_attention = true;
    settings.delta_net = read_delta_net(keys);
    settings.is_recurrent = read_recurrence(keys, settings.layers);
  }
  if (settings.architecture != "gemma4")
    settings.kv_heads = keys.block_size("attention.head_count_kv", kMaxHeads, settings.heads);
  if (settings.architecture == "gemma4") {
    read_gemma4(keys, settings);
  } else if (settings.architecture.ends_with("moe")) {
    settings.experts = read_experts(keys, is_hybrid);
  } else {
    if (keys.is_on("expert_count")) {
      fail_unsupported(keys.full("expert_count"), fmt::format("experts in a {} model", settings.architecture));
    }
    settings.feed_forward_width = keys.block_size("feed_forward_length", kMaxWidth);
  }
  complete_settings(settings);
  return {std::move(settings), prediction_blocks};
}

}  // namespace tovrin
