#include "formats/huggingface/config.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "base/error.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

enum class Windows : uint8_t { None, EveryLayer, LaterLayers, AllButEverySixth };

// The defaults are those of transformers' configuration classes. Published files rely on them: Gemma 3 4B states
// little more than its width and depth. A 0 is worked out from other settings.
struct Family {
  std::string_view model_type;
  std::string_view architecture;
  size_t layers, width, feed_forward_width, heads, kv_heads, head_dim, context;
  Windows windows;
};

constexpr std::array kFamilies{
    Family{"llama", "llama", 32, 4096, 11008, 32, 0, 0, 2048, Windows::None},
    Family{"mistral", "llama", 32, 4096, 14336, 32, 8, 0, 131072, Windows::EveryLayer},
    Family{"qwen2", "qwen2", 32, 4096, 22016, 32, 32, 0, 32768, Windows::LaterLayers},
    Family{"qwen3", "qwen3", 32, 4096, 22016, 32, 32, 128, 32768, Windows::LaterLayers},
    Family{"gemma3", "gemma3", 26, 2304, 9216, 8, 4, 256, 131072, Windows::AllButEverySixth},
    Family{"gemma3_text", "gemma3", 26, 2304, 9216, 8, 4, 256, 131072, Windows::AllButEverySixth},
};

// A JSON object of settings, or nothing. A null value counts as absent. A getter without a fallback needs its key.
class Section {
 public:
  explicit Section(JsonField object) : object_(std::move(object)) {}

  std::string full(std::string_view key) const { return object_[key].name(); }
  bool empty() const { return object_.members().empty(); }
  bool has(std::string_view key) const { return object_[key].present(); }

  bool is_null(std::string_view key) const {
    return !has(key) && std::ranges::any_of(object_.members(), [&](const auto& member) { return member.first == key; });
  }

  Section section(std::string_view key) const { return Section(object_[key]); }
  std::vector<JsonField> array(std::string_view key) const { return object_[key].elements(); }
  bool flag(std::string_view key, bool fallback) const { return object_[key].flag(fallback); }

  std::string text(std::string_view key, std::optional<std::string_view> fallback = {}) const {
    return fallback && !has(key) ? std::string(*fallback) : object_[key].text();
  }

  double real(std::string_view key, std::optional<double> fallback = {}) const {
    return fallback && !has(key) ? *fallback : object_[key].number();
  }

  float positive(std::string_view key, std::optional<double> fallback = {}) const {
    return positive_float(full(key), real(key, fallback));
  }

  // Some tools write 8192.0.
  size_t size(std::string_view key, size_t limit, size_t fallback) const {
    const double value = real(key, fallback);
    if (value != std::floor(value)) fail("{} is {}, but it must be a whole number", full(key), value);
    return positive_size(full(key), static_cast<int64_t>(std::clamp(value, -0x1p62, 0x1p62)), limit);
  }

 private:
  JsonField object_;
};

const Family& find_family(const Section& root) {
  const std::string type = root.text("model_type");
  const auto family = std::ranges::find(kFamilies, type, &Family::model_type);
  if (family == kFamilies.end()) {
    fail("the architecture {} is not supported. Choose a llama, mistral, qwen2, qwen3 or gemma3 model", quote(type));
  }
  return *family;
}

void refuse_quantised(const Section& config) {
  // MLX writes `quantization`, and may repeat it as `quantization_config`.
  for (const std::string_view key : {"quantization", "quantization_config", "compression_config"}) {
    const Section quantization = config.section(key);
    if (quantization.empty()) continue;
    const std::string method = quantization.text("quant_method", key == "quantization" ? "MLX" : "");
    fail("the weights are quantised{}, in a form that Tovrin does not read. Use the unquantised model or a GGUF file",
         method.empty() ? "" : " with " + quote(method));
  }
}

// For these a null is a lost value, not a request for the default.
void refuse_nulls(const Section& config) {
  for (const char* key : {"num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads",
                          "max_position_embeddings", "rms_norm_eps", "rope_theta", "query_pre_attn_scalar"}) {
    if (config.is_null(key)) fail("{} should be a number, but is null", config.full(key));
  }
}

void refuse_unsupported_features(const Section& config, bool is_gemma) {
  const char* activation_key = is_gemma ? "hidden_activation" : "hidden_act";
  const std::string activation = config.text(activation_key, is_gemma ? "gelu_pytorch_tanh" : "silu");
  const bool is_usual = is_gemma ? activation == "gelu_pytorch_tanh" || activation == "gelu_new"
                                 : activation == "silu" || activation == "swish";
  if (!is_usual) fail_unsupported(config.full(activation_key), "the activation " + quote(activation));

  const auto refuse_if = [&](bool is_asked, const char* key, std::string_view feature) {
    if (is_asked) fail_unsupported(config.full(key), feature);
  };
  refuse_if(config.has("attn_logit_softcapping"), "attn_logit_softcapping", "a soft cap on attention scores");
  refuse_if(config.flag("use_bidirectional_attention", false), "use_bidirectional_attention",
            "bidirectional attention");
  refuse_if(!config.flag("is_causal", true), "is_causal", "bidirectional attention");
  refuse_if(config.flag("rope_interleaved", false), "rope_interleaved", "interleaved RoPE");
}

// Waves shorter than the original context over `high` stay, those longer than it over `low` stretch by the whole
// factor, and those in between blend.
void read_llama3_scaling(const Section& scaling, size_t original_context, RopeSettings& rope) {
  const double factor = scaling.positive("factor");
  const double low = scaling.positive("low_freq_factor");
  const double high = scaling.positive("high_freq_factor");
  if (high < low) fail("{} must not be below low_freq_factor", scaling.full("high_freq_factor"));
  for (size_t i = 0; i < rope.width / 2; ++i) {
    const double frequency = std::pow(rope.base, -2 * static_cast<double>(i) / static_cast<double>(rope.width));
    const double turns = static_cast<double>(original_context) * frequency / (2 * std::numbers::pi);
    const double kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    rope.divisors.push_back(static_cast<float>(1 / ((1 - kept) / factor + kept)));
  }
}

void read_yarn(const Section& scaling, size_t original_context, size_t context, RopeSettings& rope) {
  RopeSettings::Yarn& yarn = rope.yarn;
  yarn.original_context = original_context;
  yarn.factor = scaling.positive("factor", static_cast<double>(context) / static_cast<double>(original_context));
  yarn.beta_fast = scaling.positive("beta_fast", yarn.beta_fast);
  yarn.beta_slow = scaling.positive("beta_slow", yarn.beta_slow);
  yarn.truncate = scaling.flag("truncate", yarn.truncate);

  const double weight = scaling.real("mscale", 0);
  const double all_weight = scaling.real("mscale_all_dim", 0);
  const float magnitude = weight != 0 && all_weight != 0
                              ? yarn_magnitude(yarn.factor, weight) / yarn_magnitude(yarn.factor, all_weight)
                              : yarn_magnitude(yarn.factor);
  rope.magnitude = scaling.positive("attention_factor", magnitude);
}

RopeSettings read_rope(const Section& config, const Section& scaling, float default_base,
                       const ModelSettings& settings) {
  for (const Section* section : {&config, &scaling}) {
    if (section->real("partial_rotary_factor", 1) != 1) {
      fail_unsupported(section->full("partial_rotary_factor"), "RoPE on part of a head");
    }
  }
  RopeSettings rope{.width = settings.head_dim, .base = scaling.positive("rope_theta", default_base)};
  const char* context_key = "original_max_position_embeddings";
  const size_t original_context =
      config.size(context_key, kMaxContext, scaling.size(context_key, kMaxContext, settings.trained_context));

  const char* type_key = scaling.has("rope_type") ? "rope_type" : "type";
  const std::string type = scaling.text(type_key, "default");
  if (type == "linear") {
    scale_linearly(rope, scaling.positive("factor"));
  } else if (type == "llama3") {
    read_llama3_scaling(scaling, original_context, rope);
  } else if (type == "yarn") {
    read_yarn(scaling, original_context, settings.trained_context, rope);
  } else if (type != "default") {
    fail_unsupported(scaling.full(type_key), "the RoPE scaling " + quote(type));
  }
  return rope;
}

// Before transformers 5 the base was rope_theta and the rest rope_scaling. Now both are in rope_parameters, which
// for Gemma has a section for each kind of layer.
void read_ropes(const Section& config, ModelSettings& settings) {
  const bool is_gemma = settings.architecture == "gemma3";
  const Section parameters = config.section("rope_parameters");
  const Section current = is_gemma ? parameters.section("full_attention") : parameters;
  const Section legacy = config.section("rope_scaling");
  if (is_gemma && current.empty() && (parameters.has("rope_type") || parameters.has("rope_theta"))) {
    fail("{} should have the sections full_attention and sliding_attention", config.full("rope_parameters"));
  }
  if (!is_gemma && parameters.has("full_attention")) {
    fail_unsupported(parameters.full("full_attention"), "a RoPE for each kind of layer");
  }

  // Where both spellings are there, rope_scaling wins, and except in Gemma it brings the older rope_theta with it.
  const bool has_legacy_base = !is_gemma && !legacy.empty() && config.has("rope_theta");
  const float outer_base = config.positive("rope_theta", is_gemma ? 1e6 : 1e4);
  const float base = has_legacy_base ? outer_base : current.positive("rope_theta", outer_base);
  settings.rope = read_rope(config, legacy.empty() ? current : legacy, base, settings);
  settings.window_rope = is_gemma ? read_rope(config, parameters.section("sliding_attention"),
                                              config.positive("rope_local_base_freq", 1e4), settings)
                                  : settings.rope;
}

std::vector<size_t> read_windows(const Section& config, Windows rule, size_t layers) {
  const bool has_window = rule != Windows::None && !config.is_null("sliding_window") &&
                          (rule != Windows::LaterLayers || config.flag("use_sliding_window", false));
  const size_t window = has_window ? config.size("sliding_window", kMaxContext, 4096) : 0;
  std::vector<size_t> windows(layers, window);
  if (!has_window) return windows;

  if (config.has("layer_types")) {
    const std::vector<JsonField> types = config.array("layer_types");
    if (types.size() != layers)
      fail("{} has {} entries for {} layers", config.full("layer_types"), types.size(), layers);
    for (size_t layer = 0; layer < layers; ++layer) {
      const std::string& type = types[layer].text();
      if (type == "full_attention") {
        windows[layer] = 0;
      } else if (type != "sliding_attention") {
        fail_unsupported(types[layer].name(), "a layer of type " + quote(type));
      }
    }
  } else if (rule == Windows::AllButEverySixth) {
    windows = periodic_windows(layers, window, config.size("sliding_window_pattern", kMaxLayers, 6));
  } else if (rule == Windows::LaterLayers) {
    const double first = config.real("max_window_layers", 28);
    for (size_t layer = 0; layer < layers && static_cast<double>(layer) < first; ++layer) windows[layer] = 0;
  }
  return windows;
}

}  // namespace

FolderConfig read_folder_config(const JsonField& json) {
  const Section root(json);
  const Family& family = find_family(root);
  const bool is_gemma = family.architecture == "gemma3";
  const Section config = family.model_type == "gemma3" ? root.section("text_config") : root;
  refuse_quantised(root);
  refuse_quantised(config);
  refuse_nulls(config);
  refuse_unsupported_features(config, is_gemma);

  ModelSettings settings{.architecture = std::string(family.architecture)};
  settings.layers = config.size("num_hidden_layers", kMaxLayers, family.layers);
  settings.width = config.size("hidden_size", kMaxWidth, family.width);
  settings.feed_forward_width = config.size("intermediate_size", kMaxWidth, family.feed_forward_width);
  settings.heads = config.size("num_attention_heads", kMaxHeads, family.heads);
  const bool shares_heads = family.kv_heads != 0 && !config.is_null("num_key_value_heads");
  settings.kv_heads = config.size("num_key_value_heads", kMaxHeads, shares_heads ? family.kv_heads : settings.heads);
  settings.head_dim =
      config.size("head_dim", kMaxHeadDim, family.head_dim != 0 ? family.head_dim : settings.width / settings.heads);
  settings.trained_context = config.size("max_position_embeddings", kMaxContext, family.context);
  settings.norm_epsilon = config.positive("rms_norm_eps", 1e-6);
  const double scalar =
      is_gemma ? config.positive("query_pre_attn_scalar", 256) : static_cast<double>(settings.head_dim);
  settings.attention_scale = static_cast<float>(1 / std::sqrt(scalar));
  if (is_gemma && config.has("final_logit_softcapping")) {
    settings.logit_softcap = config.positive("final_logit_softcapping");
  }
  settings.windows = read_windows(config, family.windows, settings.layers);
  read_ropes(config, settings);
  complete_settings(settings);
  return {std::move(settings), root.flag("tie_word_embeddings", config.flag("tie_word_embeddings", is_gemma))};
}

}  // namespace tovrin
