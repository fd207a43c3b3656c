#include "formats/mnn/settings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin::mnn {
namespace {

const Tensor& first_layer(const StoredGraph& graph, std::string_view matrix) {
  const auto found = graph.tensors.find(fmt::format("blk.0.{}.weight", matrix));
  if (found == graph.tensors.end()) fail_unknown_family(fmt::format("its first layer has no {}", matrix));
  return found->second;
}

// The roundest base that gives these frequencies, whose smallest are too coarse to be used as they are.
float rope_base(std::span<const double> frequencies) {
  constexpr double kRounding = 2e-6;
  const auto exponent = [&](size_t pair) {
    return -static_cast<double>(pair) / static_cast<double>(frequencies.size());
  };
  size_t surest = 1;
  for (size_t pair = 2; pair < frequencies.size(); ++pair) {
    if (frequencies[pair] * exponent(pair) < frequencies[surest] * exponent(surest)) surest = pair;
  }
  const double estimate = std::pow(frequencies[surest], 1 / exponent(surest));
  for (int digits = 1; digits <= 7; ++digits) {
    const double unit = std::pow(10, std::floor(std::log10(estimate)) + 1 - digits);
    const double base = std::round(estimate / unit) * unit;
    size_t pair = 0;
    while (pair < frequencies.size() && std::abs(std::pow(base, exponent(pair)) - frequencies[pair]) < kRounding)
      ++pair;
    if (pair == frequencies.size()) return positive_float("RoPE's base", base);
  }
  fail("its RoPE is scaled, as by YaRN, and the export does not say how. Use this model's GGUF file instead");
}

std::string architecture_of(const StoredGraph& graph, const ModelSettings& settings) {
  const size_t norms = graph.norms.size();
  const bool norms_heads = norms > 3 && graph.norms[1].gain.columns == settings.head_dim;
  if (norms == 6 * settings.layers + 1 && norms_heads) return "gemma3";
  if (norms == 4 * settings.layers + 1 && norms_heads) return "qwen3";
  if (norms != 2 * settings.layers + 1) {
    fail_unknown_family(fmt::format("it has {} norms for {} layers", norms, settings.layers));
  }
  // ERNIE 4.5 pairs neighbours in its RoPE, and shows no other difference from Llama than the size of its vocabulary.
  if (graph.tensors.at("output.weight").rows == 103424) fail_unknown_family("it is ERNIE 4.5");
  const bool has_qwens_biases =
      graph.tensors.contains("blk.0.attn_q.bias") && !graph.tensors.contains("blk.0.attn_output.bias");
  return has_qwens_biases ? "qwen2" : "llama";
}

// Gemma 1, MiniCPM and Granite have Llama's tensors, and differ only in a factor here and there.
void refuse_unknown_factors(const StoredGraph& graph, const ModelSettings& settings) {
  const float scale = settings.attention_scale;
  for (const float factor : graph.scalars) {
    const float size = std::abs(factor);
    const auto is_near = [&](float known) { return std::abs(size - known) < 1e-3F * known; };
    const bool is_mask_or_epsilon = size > 1000 || size < 1e-3F;
    if (is_mask_or_epsilon || std::ranges::any_of(std::array{1.0F, 2.0F, scale, 1 / scale}, is_near)) continue;
    fail_unknown_family(fmt::format("it multiplies by {:g} somewhere", factor));
  }
}

// No export has Gemma's linear scaling or says which layers are global. Early ones have no window and no local RoPE.
void restore_gemma(const Folder& folder, float local_base, ModelSettings& settings) {
  const bool is_4b_or_more = settings.width >= 2560;
  const size_t window = folder["sliding_window"].size(kMaxContext, is_4b_or_more ? 1024 : 512);
  settings.windows = periodic_windows(settings.layers, window, 6);
  settings.window_rope.base = local_base;
  if (is_4b_or_more) scale_linearly(settings.rope, 8);
  if (settings.layers == 62) settings.attention_scale = 1 / std::sqrt(168.0F);  // 27B
  settings.trained_context = is_4b_or_more ? 131072 : 32768;
}

// Nor has any the scaling of Llama 3.1 and later. 3.2 is known by its widths, and 3.1 from 3 by a role in its template.
void restore_llama(const Folder& folder, ModelSettings& settings) {
  settings.trained_context = settings.rope.base > 10000 ? 8192 : 4096;
  if (settings.rope.base != 500000) return;
  const bool is_3_2 = settings.feed_forward_width == 8192 && (settings.width == 2048 || settings.width == 3072);
  if (!is_3_2 && folder["jinja"]["chat_template"].text("").find("ipython") == std::string::npos) return;
  scale_like_llama3(settings.rope, {.factor = is_3_2 ? 32.0 : 8.0, .low = 1, .high = 4, .original_context = 8192});
  settings.trained_context = 131072;
}

ModelSettings settings_of_graph(const StoredGraph& graph) {
  ModelSettings settings;
  while (graph.tensors.contains(fmt::format("blk.{}.attn_q.weight", settings.layers))) ++settings.layers;
  settings.width = first_layer(graph, "attn_q").columns;
  positive_size("the number of layers", static_cast<int64_t>(settings.layers), kMaxLayers);
  if (graph.frequencies.empty()) fail_unknown_family("it has no RoPE of the usual kind");
  const auto count = [](std::string_view what, size_t value) {
    return positive_size(what, static_cast<int64_t>(value), kMaxHeads);
  };
  settings.head_dim = count("the size of a head", 2 * graph.frequencies[0].size());
  settings.heads = count("the number of heads", first_layer(graph, "attn_q").rows / settings.head_dim);
  settings.kv_heads = count("the number of key heads", first_layer(graph, "attn_k").rows / settings.head_dim);
  settings.feed_forward_width = first_layer(graph, "ffn_down").columns;
  settings.architecture = architecture_of(graph, settings);
  settings.norm_epsilon = positive_float("a norm's epsilon", graph.norms[0].epsilon);
  settings.attention_scale = 1 / std::sqrt(static_cast<float>(settings.head_dim));
  settings.trained_context = 32768;
  settings.windows.resize(settings.layers);

  std::vector<float> bases(graph.frequencies.size());
  std::ranges::transform(graph.frequencies, bases.begin(), rope_base);
  settings.rope = {.width = settings.head_dim, .base = std::ranges::max(bases)};
  settings.window_rope = {.width = settings.head_dim, .base = std::ranges::min(bases)};
  return settings;
}

}  // namespace

void check_family(const Folder& folder) {
  constexpr auto kTypes =
      std::to_array<std::string_view>({"llama", "mistral", "qwen2", "qwen3", "gemma3", "gemma3_text"});
  const JsonField type = folder["model_type"];
  if (type.present() && std::ranges::count(kTypes, type.text()) == 0) {
    fail_unknown_family(fmt::format("{} is {}", type.name(), quote(type.text())));
  }
  if (!folder["is_single"].flag(true)) {
    fail_unsupported(folder["is_single"].name(), "a file for each layer, as in the first exports");
  }
}

ModelSettings recover_settings(const Folder& folder, const StoredGraph& graph) {
  const std::string graph_file = folder.file("llm_model", "llm.mnn").string();
  ModelSettings settings = with_subject(graph_file, [&] { return settings_of_graph(graph); });

  // Where RoPE turns only part of a head, the heads found above are too small.
  const std::vector<JsonField> cache_shape = folder["key_value_shape"].elements();
  if (!cache_shape.empty() && cache_shape.back().size(kMaxHeadDim, 1) != settings.head_dim) {
    fail_unsupported(cache_shape.back().name(), "RoPE on part of a head");
  }
  if (const JsonField width = folder["hidden_size"]; width.size(kMaxWidth, settings.width) != settings.width) {
    fail("{} is {}, but {} is {} wide. They come from different exports", width.name(), width.integer(), graph_file,
         settings.width);
  }

  if (settings.architecture == "gemma3") {
    restore_gemma(folder, settings.window_rope.base < settings.rope.base ? settings.window_rope.base : 10000, settings);
  } else {
    with_subject(graph_file, [&] { refuse_unknown_factors(graph, settings); });
    if (settings.architecture == "llama") restore_llama(folder, settings);
    const std::string attention = folder["attention_type"].text("full");
    if (attention == "mix")
      fail_unsupported(folder["attention_type"].name(), "windows in layers that it does not name");
    if (attention == "sliding")
      settings.windows.assign(settings.layers, folder["sliding_window"].size(kMaxContext, 4096));
  }
  // The exporter does not know Gemma's own scale, and states the usual one.
  if (settings.architecture != "gemma3")
    settings.attention_scale = folder["attn_scale"].positive(settings.attention_scale);
  settings.trained_context = folder["max_position_embeddings"].size(kMaxContext, settings.trained_context);
  with_subject(graph_file, [&] { complete_settings(settings); });
  return settings;
}

}  // namespace tovrin::mnn
