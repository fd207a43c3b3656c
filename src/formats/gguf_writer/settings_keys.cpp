#include "formats/gguf_writer/settings_keys.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "base/error.h"
#include "formats/gguf/gguf_settings.h"
#include "formats/layer_tensor_name.h"
#include "formats/reader_support.h"
#include "formats/tensor_views.h"

namespace tovrin {
namespace {

// Adds keys under the architecture's prefix.
class ModelKeys {
 public:
  ModelKeys(GgufKeys& keys, std::string_view architecture) : keys_(keys), architecture_(architecture) {}

  template <typename T>
  void add(std::string_view key, const T& value) const {
    keys_.add(fmt::format("{}.{}", architecture_, key), value);
  }
  void add(std::string_view key, size_t size) const { add(key, static_cast<uint32_t>(size)); }

 private:
  GgufKeys& keys_;
  std::string_view architecture_;
};

[[noreturn]] void fail_unstatable(const ModelSettings& settings, std::string_view feature) {
  fail("GGUF cannot state {} for a {} model. Run the model as it is, with --quantize to shrink it", feature,
       settings.architecture);
}

bool is_nearly_one(float ratio) { return std::abs(ratio - 1) < 1e-6F; }

// The p for which all_but_every(p) gives `flags`, if there is one.
std::optional<size_t> period_of(const std::vector<bool>& flags) {
  const auto period = static_cast<size_t>(std::find(flags.begin(), flags.end(), false) - flags.begin()) + 1;
  return flags == all_but_every(period, flags.size()) ? std::optional(period) : std::nullopt;
}

void add_yarn(const RopeSettings::Yarn& yarn, const ModelKeys& keys, const Notify& warn) {
  keys.add("rope.scaling.type", "yarn");
  keys.add("rope.scaling.factor", yarn.factor);
  keys.add("rope.scaling.original_context_length", yarn.original_context);
  if (const RopeSettings::Yarn usual; yarn.beta_fast != usual.beta_fast || yarn.beta_slow != usual.beta_slow) {
    keys.add("rope.scaling.yarn_beta_fast", yarn.beta_fast);
    keys.add("rope.scaling.yarn_beta_slow", yarn.beta_slow);
    warn(fmt::format(
        "llama.cpp ignores this model's YaRN betas unless it is given --yarn-beta-fast {} --yarn-beta-slow {}",
        yarn.beta_fast, yarn.beta_slow));
  }
  if (!yarn.truncate) warn("GGUF cannot state YaRN without truncation, so a few of RoPE's frequencies change slightly");
}

void add_rope(Checkpoint& checkpoint, const ModelKeys& keys, const Notify& warn) {
  const RopeSettings& rope = checkpoint.settings.rope;
  keys.add("rope.dimension_count", rope.width);
  keys.add("rope.freq_base", rope.base);
  const bool has_yarn = rope.yarn.factor != 1;
  if (has_yarn) add_yarn(rope.yarn, keys, warn);
  const float magnitude = rope.magnitude / yarn_magnitude(rope.yarn.factor);
  if (!is_nearly_one(magnitude)) keys.add("rope.scaling.attn_factor", magnitude);

  const bool needs_divisors = checkpoint.settings.architecture == "gemma4";
  if (rope.divisors.empty() && !needs_divisors) return;
  if (!needs_divisors && !has_yarn &&
      std::ranges::adjacent_find(rope.divisors, std::not_equal_to()) == rope.divisors.end()) {
    keys.add("rope.scaling.type", "linear");
    keys.add("rope.scaling.factor", rope.divisors.front());
    return;
  }
  if (checkpoint.settings.architecture != "llama" && !needs_divisors)
    fail_unstatable(checkpoint.settings, "Llama 3's RoPE scaling");
  std::vector<float> values = rope.divisors;
  values.resize(rope.width / 2, 1);
  Tensor divisors{"rope_freqs.weight", WeightFormat::F32, 1, values.size()};
  divisors.read_rows = [values](size_t, size_t count, std::byte* out) {
    if (count > 0) format_info(WeightFormat::F32).encode(values, out);
  };
  checkpoint.tensors.emplace(divisors.name, divisors);
}

void add_windows(const ModelSettings& settings, const ModelKeys& keys, const Notify& warn) {
  const size_t window = settings.windows.empty() ? 0 : std::ranges::max(settings.windows);
  if (window == 0) return;
  if (!settings.architecture.starts_with("gemma")) {
    if (window >= settings.trained_context) return;
    return warn(
        fmt::format("GGUF cannot state a {} model's sliding window, so results differ past {} tokens of context",
                    settings.architecture, window));
  }
  const RopeSettings& rope = settings.window_rope;
  if (!rope.divisors.empty() || rope.yarn.factor != 1 || rope.magnitude != 1) {
    fail_unstatable(settings, "RoPE scaling in the layers with a window");
  }
  keys.add("attention.sliding_window", window);
  keys.add("rope.freq_base_swa", rope.base);
  const std::vector<bool> slides(settings.windows.begin(), settings.windows.end());
  if (const std::optional<size_t> period = period_of(slides); period && settings.architecture == "gemma3") {
    keys.add("attention.sliding_window_pattern", *period);
  } else {
    keys.add("attention.sliding_window_pattern", slides);
  }
}

void add_experts(const ModelSettings& settings, const ModelKeys& keys) {
  if (std::ranges::count(settings.is_dense, true) > 0) fail_unstatable(settings, "layers without experts");
  const ExpertSettings& experts = settings.experts;
  keys.add("expert_count", experts.count);
  keys.add("expert_used_count", experts.used);
  keys.add("expert_feed_forward_length", experts.width);
  if (experts.shared_width > 0) keys.add("expert_shared_feed_forward_length", experts.shared_width);
  if (!experts.normalize) keys.add("expert_weights_norm", false);
}

void add_delta_net(const ModelSettings& settings, const ModelKeys& keys) {
  const DeltaNetSettings& net = settings.delta_net;
  keys.add("ssm.conv_kernel", net.taps);
  keys.add("ssm.state_size", net.key_dim);
  keys.add("ssm.group_count", net.key_heads);
  keys.add("ssm.time_step_rank", net.value_heads);
  keys.add("ssm.inner_size", net.value_heads * net.value_dim);
  if (const std::optional<size_t> period = period_of(settings.is_recurrent)) {
    keys.add("full_attention_interval", *period);
  } else {
    keys.add("attention.recurrent_layers", settings.is_recurrent);
  }
  // The three axes of position take RoPE's pairs in turn, as in the published models.
  const auto pairs = static_cast<int32_t>(settings.rope.width / 2);
  keys.add("rope.dimension_sections", std::vector<int32_t>{(pairs + 2) / 3, (pairs + 1) / 3, pairs / 3, 0});
}

// One number, or one for each layer if they differ.
template <typename SizeOf>
void add_per_layer(const ModelSettings& settings, const ModelKeys& keys, std::string_view key, SizeOf size_of) {
  std::vector<int32_t> sizes(settings.layers);
  for (size_t layer = 0; layer < sizes.size(); ++layer) sizes[layer] = static_cast<int32_t>(size_of(layer));
  std::ranges::count(sizes, sizes[0]) == std::ssize(sizes) ? keys.add(key, size_of(0)) : keys.add(key, sizes);
}

void add_gemma4(const ModelSettings& settings, const ModelKeys& keys) {
  const size_t window_dim = settings.window_heads ? settings.window_heads->dim : settings.head_dim;
  keys.add("attention.key_length_swa", window_dim);
  keys.add("attention.value_length_swa", window_dim);
  keys.add("rope.dimension_count_swa", settings.window_rope.width);
  keys.add("attention.shared_kv_layers", settings.borrowing_layers);
  keys.add("embedding_length_per_layer_input", settings.per_layer_width);
}

// llama.cpp works out the scale from the head's size. Any other goes into the last tensors that queries pass through.
void fold_attention_scale(Checkpoint& checkpoint) {
  const float ratio = checkpoint.settings.attention_scale / default_attention_scale(checkpoint.settings);
  if (is_nearly_one(ratio)) return;
  for (auto& [name, tensor] : checkpoint.tensors) {
    const std::optional<LayerTensorName> in_layer = LayerTensorName::parse(name);
    if (!in_layer) continue;
    const bool has_norm = checkpoint.tensors.contains(fmt::format("blk.{}.attn_q_norm.weight", in_layer->layer));
    if (in_layer->part.starts_with(has_norm ? "attn_q_norm." : "attn_q.")) {
      tensor = transformed(tensor, [ratio](float weight) { return weight * ratio; });
    }
  }
}

bool llama_cpp_loads_bias(std::string_view name, std::string_view architecture) {
  const std::optional<LayerTensorName> in_layer = LayerTensorName::parse(name);
  if (!in_layer) return architecture == "qwen2";
  const std::string_view part = in_layer->part;
  return architecture == "llama" || part == "ssm_dt.bias" || part == "attn_q.bias" || part == "attn_q_gate.bias" ||
         part == "attn_k.bias" || part == "attn_v.bias";
}

// llama.cpp needs a window and two layers with a cache. It takes the last of those for full, and the one before it for
// sliding, whatever they are.
bool llama_cpp_knows_gemma4_layers(const ModelSettings& s) {
  const auto slides = [&](size_t layer) { return s.windows.at(layer) > 0; };
  const size_t storing = s.storing_layers();
  if (storing < 2 || s.windows.empty() || std::ranges::max(s.windows) == 0) return false;
  for (size_t layer = storing; layer < s.layers; ++layer) {
    if (slides(storing - 1) || (slides(layer) && !slides(storing - 2))) return false;
  }
  return true;
}

// What the file states and Tovrin runs, but llama.cpp refuses or ignores. No published model has any of it.
std::optional<std::string> feature_beyond_llama_cpp(const Checkpoint& checkpoint) {
  const ModelSettings& s = checkpoint.settings;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (name.ends_with(".bias") && !llama_cpp_loads_bias(name, s.architecture)) return "the tensor " + name;
  }
  if (s.delta_net.key_dim != s.delta_net.value_dim) return "a delta net whose keys and values differ in length";
  if (!s.experts.normalize) return "experts whose weights do not sum to 1";
  if (s.architecture == "qwen2" && s.heads * s.head_dim != s.width) return "heads that do not add up to the width";
  if (!s.architecture.starts_with("qwen35") && s.rope.width != s.head_dim) return "RoPE on part of a head";
  if (!s.architecture.starts_with("gemma") && s.logit_softcap > 0) return "a soft cap on logits";
  if (s.architecture == "gemma3" && !is_nearly_one(s.rope.magnitude / yarn_magnitude(s.rope.yarn.factor))) {
    return "an attention factor in only some layers";
  }
  if (s.architecture == "gemma4" && !llama_cpp_knows_gemma4_layers(s)) return "this order of sliding and full layers";
  return std::nullopt;
}

}  // namespace

void add_settings_keys(Checkpoint& checkpoint, GgufKeys& keys, const Notify& warn) {
  const ModelSettings& settings = checkpoint.settings;
  const ModelKeys model(keys, settings.architecture);
  model.add("block_count", settings.layers);
  model.add("context_length", settings.trained_context);
  model.add("embedding_length", settings.width);
  if (settings.feed_forward_width > 0)
    add_per_layer(settings, model, "feed_forward_length", [&](size_t layer) { return settings.dense_width(layer); });
  model.add("attention.head_count", settings.heads);
  add_per_layer(settings, model, "attention.head_count_kv",
                [&](size_t layer) { return settings.key_heads(layer).count; });
  model.add("attention.key_length", settings.head_dim);
  model.add("attention.value_length", settings.head_dim);
  model.add("attention.layer_norm_rms_epsilon", settings.norm_epsilon);
  // Without this key, llama.cpp caps Gemma 4's logits at 30.
  if (settings.logit_softcap > 0 || settings.architecture == "gemma4")
    model.add("final_logit_softcapping", settings.logit_softcap);
  add_rope(checkpoint, model, warn);
  add_windows(settings, model, warn);
  if (settings.experts.count > 0) add_experts(settings, model);
  if (settings.delta_net.value_heads > 0) add_delta_net(settings, model);
  if (settings.architecture == "gemma4") add_gemma4(settings, model);
  fold_attention_scale(checkpoint);
  if (const std::optional<std::string> feature = feature_beyond_llama_cpp(checkpoint)) {
    warn(fmt::format("only Tovrin will run this file rightly: llama.cpp does not support {} in a {} model", *feature,
                     settings.architecture));
  }
}

}  // namespace tovrin
