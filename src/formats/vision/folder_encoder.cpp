// The names and defaults are those of transformers' SiglipVisionConfig, Gemma3Config and Gemma3ImageProcessor.
#include <cmath>

#include "base/string_utils.h"
#include "formats/huggingface/folder_checkpoint.h"
#include "formats/huggingface/json_document.h"
#include "formats/huggingface/safetensors.h"
#include "formats/locate.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"
#include "formats/tensor_views.h"
#include "formats/vision/image_encoder.h"

namespace tovrin {
namespace {

// Nothing for the language model's tensors, and for SigLIP's own head, which Gemma does not use.
std::optional<std::string> encoder_tensor_name(std::string name) {
  constexpr auto kRenames = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"vision_tower.", ""},
      {"vision_model.", ""},
      {"embeddings.patch_embedding", "patch_embd"},
      {"embeddings.position_embedding", "position_embd"},
      {"encoder.layers", "blk"},
      {"layer_norm", "ln"},
      {"self_attn.", "attn_"},
      {"_proj.", "."},
      {"mlp.fc1", "ffn_up"},
      {"mlp.fc2", "ffn_down"},
      {"post_layernorm", "post_ln"},
      {"multi_modal_projector.mm_", "mm."},
      {"projection_weight", "projection.weight"},
  });
  if (name.starts_with("model.")) name.erase(0, name.find('.') + 1);
  if (!name.starts_with("vision_tower.") && !name.starts_with("multi_modal_projector.")) return std::nullopt;
  for (const auto& [from, to] : kRenames) name = replaced(name, from, to);
  return name.starts_with("head.") ? std::nullopt : std::optional(name);
}

ModelSettings read_vision_config(const JsonField& root) {
  const JsonField config = root["vision_config"];
  if (const JsonField activation = config["hidden_act"]; activation.text("gelu_pytorch_tanh") != "gelu_pytorch_tanh") {
    fail_unsupported(activation.name(), "the activation " + quote(activation.text()));
  }
  ModelSettings settings{.layers = config["num_hidden_layers"].size(kMaxLayers, 12),
                         .width = config["hidden_size"].size(kMaxWidth, 768),
                         .feed_forward_width = config["intermediate_size"].size(kMaxWidth, 3072),
                         .heads = config["num_attention_heads"].size(kMaxHeads, 12),
                         .norm_epsilon = config["layer_norm_eps"].positive(1e-6)};
  VisionSettings& vision = settings.vision;
  vision.image_side = config["image_size"].size(VisionSettings::kMaxSide, 224);
  vision.patch_side = config["patch_size"].size(VisionSettings::kMaxSide, 16);
  const auto token_side = static_cast<size_t>(std::sqrt(root["mm_tokens_per_image"].size(kMaxWidth, 256)));
  vision.pool_side = vision.image_side / vision.patch_side / token_side;
  return settings;
}

void read_preprocessor(const JsonField& config, VisionSettings& vision) {
  constexpr double kBilinear = 2;
  if (config["resample"].number(kBilinear) != kBilinear) fail_unsupported("resample", "a filter other than bilinear");
  for (const auto& [key, values] : {std::pair("image_mean", &vision.mean), std::pair("image_std", &vision.deviation)}) {
    const std::vector<JsonField> given = config[key].elements();
    if (config[key].present() && given.size() != 3) fail("{} should have 3 values", key);
    for (size_t i = 0; i < given.size(); ++i) {
      values->at(i) = values == &vision.mean ? static_cast<float>(given[i].number()) : given[i].positive();
    }
  }
}

}  // namespace

std::optional<Checkpoint> open_folder_encoder(const std::filesystem::path& folder) {
  Checkpoint encoder{folder, "safetensors", folder_name(folder)};
  for (const std::filesystem::path& path : folder_weight_files(folder)) {
    const SafetensorsFile file(path);
    for (const SafetensorsFile::Entry& entry : file.entries()) {
      const std::optional<std::string> name = encoder_tensor_name(entry.name);
      if (!name) continue;
      Tensor tensor = with_subject(path.string(), [&] { return file.tensor(entry, 4); });
      if (*name == "mm.soft_emb_norm.weight") tensor = transformed(tensor, [](float weight) { return 1 + weight; });
      encoder.tensors.emplace(*name, std::move(tensor));
    }
  }
  if (encoder.tensors.empty()) return std::nullopt;

  const auto with_file = [&](const char* name, const auto& read) {
    const JsonDocument document = read_json_document(folder / name);
    with_subject((folder / name).string(), [&] { read(document.root()); });
  };
  with_file("config.json", [&](const JsonField& root) { encoder.settings = read_vision_config(root); });
  if (path_exists(folder / "preprocessor_config.json")) {
    with_file("preprocessor_config.json",
              [&](const JsonField& root) { read_preprocessor(root, encoder.settings.vision); });
  }
  with_subject(folder.string(), [&] { complete_image_encoder(encoder); });
  return encoder;
}

}  // namespace tovrin
