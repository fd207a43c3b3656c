#include "formats/huggingface/gemma4_config.h"

#include <charconv>

#include "base/error.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

// Published files have keys for the layers without a window. transformers saves what differs for each layer instead.
KeyHeads read_full_heads(const JsonField& config, const ModelSettings& settings) {
  const KeyHeads usual{settings.kv_heads, settings.head_dim};
  const JsonField overrides = config["per_layer_config"];
  if (!overrides.present()) {
    return {settings.keys_are_values ? config["num_global_key_value_heads"].size(kMaxHeads, usual.count) : usual.count,
            config["global_head_dim"].size(kMaxHeadDim, 512)};
  }

  std::vector<KeyHeads> heads(settings.layers, usual);
  for (const auto& [number, changes] : overrides.members()) {
    size_t layer = settings.layers;
    std::from_chars(number.data(), number.data() + number.size(), layer);
    if (layer >= settings.layers) fail("{} names no layer", changes.name());
    for (const auto& [key, field] : changes.members()) {
      if (key != "head_dim" && key != "num_key_value_heads")
        fail_unsupported(field.name(), "a setting of one layer's own");
    }
    heads[layer] = {changes["num_key_value_heads"].size(kMaxHeads, usual.count),
                    changes["head_dim"].size(kMaxHeadDim, usual.dim)};
  }
  for (size_t layer = 0; layer < settings.layers; ++layer) {
    if (heads[layer] != (settings.windows[layer] > 0 ? usual : heads.back())) {
      fail_unsupported(overrides.name(), "heads that differ between layers of one kind");
    }
  }
  return heads.back();
}

// Null and 0 both mean none.
size_t size_or_none(const JsonField& field, size_t limit, size_t if_absent) {
  return field.is_null() || field.number(static_cast<double>(if_absent)) == 0 ? 0 : field.size(limit, if_absent);
}

}  // namespace

void read_gemma4_config(const JsonField& config, ModelSettings& settings) {
  settings.attention_scale = 1;
  settings.windows.back() = 0;  // as transformers insists
  settings.keys_are_values = config["attention_k_eq_v"].flag(false);
  const KeyHeads full = read_full_heads(config, settings);
  settings.window_heads = {settings.kv_heads, settings.head_dim};
  settings.kv_heads = full.count;
  settings.head_dim = full.dim;

  settings.borrowing_layers = size_or_none(config["num_kv_shared_layers"], settings.layers - 1, 0);
  settings.doubles_borrowers = settings.borrowing_layers > 0 && config["use_double_wide_mlp"].flag(false);
  settings.per_layer_width = size_or_none(config["hidden_size_per_layer_input"], kMaxWidth / settings.layers, 256);
  if (!config["enable_moe_block"].flag(false)) return;
  const char* const width_key =
      config["moe_intermediate_size"].present() ? "moe_intermediate_size" : "expert_intermediate_size";
  settings.experts = {.count = config["num_experts"].size(kMaxExperts, 0),
                      .used = config["top_k_experts"].size(kMaxExperts, 0),
                      .width = config[width_key].size(kMaxWidth, 0)};
}

}  // namespace tovrin
