#include "formats/recipe.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "base/string_utils.h"
#include "formats/layer_tensor_name.h"
#include "formats/stream_importance.h"
#include "formats/vision/image_encoder.h"
#include "quant/fit/fit.h"

namespace tovrin {
namespace {

constexpr auto kRecipes = std::to_array<Recipe>({
    {"F32", WeightFormat::F32, 0},
    {"F16", WeightFormat::F16, 1},
    {"BF16", WeightFormat::BF16, 32},
    {"Q8_0", WeightFormat::Q8_0, 7},
    {"Q6_K", WeightFormat::Q6_K, 18},
    {"Q5_K_M", WeightFormat::Q5_K, 17},
    {"Q4_K_M", WeightFormat::Q4_K, 15},
    {"Q4_0", WeightFormat::Q4_0, 2},
    {"IQ4_NL", WeightFormat::IQ4_NL, 25},
    {"IQ4_XS", WeightFormat::IQ4_XS, 30},
});

constexpr std::string_view kEmbeddingName = "token_embd.weight";
constexpr std::string_view kHeadName = "output.weight";

// The first and last eighths of the layers, and every third between them.
bool is_favoured(size_t layer, size_t layers) {
  return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

// Values and the feed-forward part's last matrix lose most by rounding.
WeightFormat layer_format(WeightFormat usual, const ModelSettings& settings, const LayerTensorName& name) {
  using enum WeightFormat;
  const bool is_medium = usual == Q4_K || usual == Q5_K;
  const bool is_iq4 = usual == IQ4_NL || usual == IQ4_XS;
  const bool has_eight_experts = settings.experts.count == 8;
  const bool gives_values = name.part == "attn_v.weight" || name.part == "attn_qkv.weight";
  const bool is_down = name.part.starts_with("ffn_down");

  if (has_eight_experts && (gives_values || name.part == "attn_k.weight")) return Q8_0;
  if (has_eight_experts && name.part == "attn_output.weight" && (usual == Q4_K || is_iq4)) return Q5_K;
  if (is_medium && (gives_values || is_down) && is_favoured(name.layer, settings.layers)) return Q6_K;
  if (is_iq4 && gives_values && settings.heads >= 4 * settings.kv_heads) return Q5_K;
  if (is_iq4 && is_down && name.layer < settings.layers / 8) return Q5_K;
  const bool is_70b = settings.layers == 80 && settings.heads > settings.kv_heads;
  return usual == Q4_K && gives_values && is_70b ? Q5_K : usual;
}

bool serves_as_head(const Checkpoint& checkpoint, std::string_view name) {
  return name == (checkpoint.tensors.contains(kHeadName) ? kHeadName : kEmbeddingName);
}

WeightFormat wanted_format(const Recipe& recipe, const Checkpoint& checkpoint, std::string_view name) {
  const bool is_head = serves_as_head(checkpoint, name);
  if (name == kEmbeddingName && recipe.embedding) return *recipe.embedding;
  if (is_head && recipe.head) return *recipe.head;
  if (format_info(recipe.format).is_float() || recipe.format == WeightFormat::Q8_0) return recipe.format;
  if (is_head || name == kPerLayerTableName) return WeightFormat::Q6_K;
  const std::optional<LayerTensorName> in_layer = LayerTensorName::parse(name);
  return in_layer ? layer_format(recipe.format, checkpoint.settings, *in_layer) : recipe.format;
}

// For rows that are no multiple of 256, a format with blocks of 32 that is at least as fine. Failing that, F16.
WeightFormat format_that_fits(WeightFormat wanted, size_t columns) {
  using enum WeightFormat;
  if (columns % format_info(wanted).block_weights == 0) return wanted;
  if (columns % 32 != 0) return F16;
  return wanted == IQ4_XS ? IQ4_NL : wanted == Q4_K ? Q5_0 : wanted == Q5_K ? Q5_1 : Q8_0;
}

bool reads_the_stream(const Checkpoint& checkpoint, std::string_view name) {
  constexpr std::array kStarts{"attn_q", "attn_k", "attn_v", "attn_gate", "ffn_gate", "ffn_up"};
  const std::optional<LayerTensorName> in_layer = LayerTensorName::parse(name);
  if (!in_layer) return serves_as_head(checkpoint, name);
  return std::ranges::any_of(kStarts, [&](const char* start) { return in_layer->part.starts_with(start); });
}

// Converts a checkpoint's tensors with the searching encoders.
class Fitter {
 public:
  // Keeps the embedding as it is now. Shapes need not have been checked yet.
  explicit Fitter(Checkpoint& checkpoint) : checkpoint_(checkpoint) {
    const auto embedding = checkpoint.tensors.find(kEmbeddingName);
    if (embedding == checkpoint.tensors.end()) return;
    stream_ = std::make_shared<const StreamImportance>(embedding->second);
    stream_width_ = embedding->second.columns;
  }

  void convert(const std::string& name, WeightFormat format) const {
    Tensor& tensor = checkpoint_.tensors.at(name);
    const bool is_weighted =
        !format_info(format).is_float() && tensor.columns == stream_width_ && reads_the_stream(checkpoint_, name);
    tensor = converted(
        tensor, format,
        [format, stream = is_weighted ? stream_ : nullptr](std::span<const float> weights, std::byte* blocks) {
          fit_row(format, weights, stream ? stream->columns() : std::span<const float>(), blocks);
        });
  }

 private:
  Checkpoint& checkpoint_;
  std::shared_ptr<const StreamImportance> stream_;
  size_t stream_width_ = 0;
};

// llama.cpp computes with vectors, routers and convolutions in F32 only. The others are ordinary products.
WeightFormat precise_format(const Recipe& recipe, std::string_view name, const Tensor& tensor) {
  if (recipe.format == WeightFormat::F32) return recipe.format;
  const bool is_product = name.ends_with(".ssm_alpha.weight") || name.ends_with(".ssm_beta.weight") ||
                          name.starts_with("per_layer_model_proj");
  return is_product && format_info(tensor.format).is_float() ? tensor.format : WeightFormat::F32;
}

}  // namespace

std::vector<std::string_view> recipe_names() {
  std::vector<std::string_view> names(kRecipes.size());
  std::ranges::transform(kRecipes, names.begin(), &Recipe::name);
  return names;
}

std::optional<Recipe> find_recipe(std::string_view name) {
  for (const Recipe& recipe : kRecipes) {
    if (equal_ignoring_case(recipe.name, name)) return recipe;
  }
  return std::nullopt;
}

bool needs_precision(std::string_view tensor_name) {
  constexpr std::array kEndings{".ffn_gate_inp.weight", ".ssm_conv1d.weight", ".ssm_alpha.weight", ".ssm_beta.weight",
                                "per_layer_model_proj.weight"};
  return std::ranges::any_of(kEndings, [&](const char* ending) { return tensor_name.ends_with(ending); });
}

RecipeCounts apply_recipe(Checkpoint& checkpoint, const Recipe& recipe) {
  if (recipe.embedding && recipe.head && recipe.embedding != recipe.head) {
    const Tensor& embedding = checkpoint.tensors.at(std::string(kEmbeddingName));
    checkpoint.tensors.emplace(kHeadName, embedding).first->second.name = kHeadName;
  }
  const Fitter fitter(checkpoint);
  RecipeCounts counts;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    const bool is_precise = tensor.rows == 1 || needs_precision(name);
    const WeightFormat wanted =
        is_precise ? precise_format(recipe, name, tensor) : wanted_format(recipe, checkpoint, name);
    const WeightFormat format = format_that_fits(wanted, tensor.columns);
    if (format != wanted) ++counts.fallbacks;
    if (format == tensor.format) continue;
    ++counts.converted;
    if (!format_info(tensor.format).is_float() && !format_info(format).is_float()) ++counts.requantized;
    fitter.convert(name, format);
  }
  return counts;
}

size_t quantize_while_loading(Checkpoint& checkpoint, const Recipe& recipe) {
  size_t count = format_info(recipe.format).is_float() ? 0 : quantize_image_encoder(checkpoint);
  if (format_info(recipe.format).encode != nullptr) return count + quantize_matrices(checkpoint, recipe.format);
  const Fitter fitter(checkpoint);
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (!format_info(tensor.format).is_float() || tensor.rows == 1 || needs_precision(name) ||
        name == kPerLayerTableName)
      continue;
    const WeightFormat format = format_that_fits(wanted_format(recipe, checkpoint, name), tensor.columns);
    if (format_info(format).is_float()) continue;
    fitter.convert(name, format);
    ++count;
  }
  return count;
}

}  // namespace tovrin
