#include "formats/huggingface/rope_config.h"

#include "base/error.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

void read_llama3_scaling(const JsonField& scaling, size_t original_context, RopeSettings& rope) {
  const double factor = scaling["factor"].positive();
  const double low = scaling["low_freq_factor"].positive();
  const double high = scaling["high_freq_factor"].positive();
  if (high < low) fail("{} must not be below low_freq_factor", scaling["high_freq_factor"].name());
  scale_like_llama3(rope, {factor, low, high, original_context});
}

void read_yarn(const JsonField& scaling, size_t original_context, size_t context, RopeSettings& rope) {
  RopeSettings::Yarn& yarn = rope.yarn;
  yarn.original_context = original_context;
  yarn.factor = scaling["factor"].positive(static_cast<double>(context) / static_cast<double>(original_context));
  yarn.beta_fast = scaling["beta_fast"].positive(yarn.beta_fast);
  yarn.beta_slow = scaling["beta_slow"].positive(yarn.beta_slow);
  yarn.truncate = scaling["truncate"].flag(yarn.truncate);

  const double weight = scaling["mscale"].number(0);
  const double all_weight = scaling["mscale_all_dim"].number(0);
  const float magnitude = weight != 0 && all_weight != 0
                              ? yarn_magnitude(yarn.factor, weight) / yarn_magnitude(yarn.factor, all_weight)
                              : yarn_magnitude(yarn.factor);
  rope.magnitude = scaling["attention_factor"].positive(magnitude);
}

// Only Qwen3.5 turns part of a head. It also shares the pairs among three axes (mrope_section), but text has the same
// position on each, which leaves plain RoPE.
size_t read_rope_width(const JsonField& config, const JsonField& scaling, const ModelSettings& settings,
                       size_t head_dim) {
  const bool may_be_partial = settings.architecture.starts_with("qwen35");
  double fraction = may_be_partial ? 0.25 : 1;
  for (const JsonField& section : {config, config["rope_parameters"], scaling}) {
    const JsonField field = section["partial_rotary_factor"];
    fraction = field.number(fraction);
    if (!may_be_partial && fraction != 1) fail_unsupported(field.name(), "RoPE on part of a head");
    if (fraction <= 0 || fraction > 1) fail("{} is {}, but it must be above 0 and at most 1", field.name(), fraction);
  }
  return static_cast<size_t>(static_cast<double>(head_dim) * fraction);
}

// Gemma 4's frequencies and pairs are those of a whole head, but only the quickest turn.
RopeSettings read_proportional_rope(const JsonField& scaling, float base, size_t head_dim) {
  RopeSettings rope{.width = head_dim, .base = base};
  const JsonField field = scaling["partial_rotary_factor"];
  const double fraction = field.number(scaling.present() ? 1 : 0.25);
  if (fraction < 0 || fraction > 1) fail("{} is {}, but it must be from 0 to 1", field.name(), fraction);
  scale_linearly(rope, scaling["factor"].positive(1));
  keep_still_after(rope, static_cast<size_t>(fraction * static_cast<double>(head_dim)) / 2);
  return rope;
}

RopeSettings read_rope(const JsonField& config, const JsonField& scaling, float default_base,
                       const ModelSettings& settings, size_t head_dim) {
  RopeSettings rope{.width = read_rope_width(config, scaling, settings, head_dim),
                    .base = scaling["rope_theta"].positive(default_base)};
  const char* context_key = "original_max_position_embeddings";
  const size_t original_context =
      config[context_key].size(kMaxContext, scaling[context_key].size(kMaxContext, settings.trained_context));

  const char* type_key = scaling["rope_type"].present() ? "rope_type" : "type";
  const std::string type = scaling[type_key].text("default");
  if (type == "linear") {
    scale_linearly(rope, scaling["factor"].positive());
  } else if (type == "llama3") {
    read_llama3_scaling(scaling, original_context, rope);
  } else if (type == "yarn") {
    read_yarn(scaling, original_context, settings.trained_context, rope);
  } else if (type != "default") {
    fail_unsupported(scaling[type_key].name(), "the RoPE scaling " + quote(type));
  }
  return rope;
}

}  // namespace

// Before transformers 5 the base was rope_theta and the rest rope_scaling. Now both are in rope_parameters, which
// for Gemma has a section for each kind of layer.
void read_ropes(const JsonField& config, ModelSettings& settings) {
  const bool is_gemma = settings.architecture.starts_with("gemma");
  const JsonField parameters = config["rope_parameters"];
  const JsonField current = is_gemma ? parameters["full_attention"] : parameters;
  JsonField legacy = config["rope_scaling"];
  if (legacy.is_number() && legacy.number() == 1) legacy = {nullptr, legacy.name()};  // as mllm writes "none"
  if (is_gemma && !current.has_members() && (parameters["rope_type"].present() || parameters["rope_theta"].present())) {
    fail("{} should have the sections full_attention and sliding_attention", config["rope_parameters"].name());
  }
  if (!is_gemma && parameters["full_attention"].present()) {
    fail_unsupported(parameters["full_attention"].name(), "a RoPE for each kind of layer");
  }

  // Where both spellings are there, rope_scaling wins, and except in Gemma it brings the older rope_theta with it.
  const bool has_legacy_base = !is_gemma && legacy.has_members() && config["rope_theta"].present();
  const float outer_base = config["rope_theta"].positive(is_gemma ? 1e6 : 1e4);
  const float base = has_legacy_base ? outer_base : current["rope_theta"].positive(outer_base);
  const JsonField scaling = legacy.has_members() ? legacy : current;
  const bool is_proportional =
      scaling["rope_type"].text(settings.architecture == "gemma4" && !scaling.present() ? "proportional" : "") ==
      "proportional";
  settings.rope = is_proportional ? read_proportional_rope(scaling, base, settings.head_dim)
                                  : read_rope(config, scaling, base, settings, settings.head_dim);
  const size_t window_dim = settings.window_heads ? settings.window_heads->dim : settings.head_dim;
  settings.window_rope = is_gemma ? read_rope(config, parameters["sliding_attention"],
                                              config["rope_local_base_freq"].positive(1e4), settings, window_dim)
                                  : settings.rope;
}

}  // namespace tovrin
