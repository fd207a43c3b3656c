// The keys and names are those of gguf-py's constants.py.
#include "base/string_utils.h"
#include "formats/gguf/gguf_tensors.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"
#include "formats/vision/image_encoder.h"

namespace tovrin {
namespace {

ModelSettings read_mmproj_settings(const GgufFile& gguf) {
  if (gguf.find<std::string>("general.architecture") != "clip") fail("this is not an image encoder (mmproj)");
  const std::string kind = gguf.find<std::string>("clip.vision.projector_type")
                               .value_or(gguf.find<std::string>("clip.projector_type").value_or("mlp"));
  if (kind != "gemma3") fail("this image encoder is of the kind {}, and only \"gemma3\" is supported", quote(kind));
  const auto size = [&](std::string_view name, size_t limit, std::optional<int64_t> if_absent = {}) {
    const std::string key = fmt::format("clip.vision.{}", name);
    return positive_size(key, if_absent && !gguf.contains(key) ? *if_absent : gguf.get<int64_t>(key), limit);
  };
  const auto colours = [&](const char* key) {
    const std::vector<float> values = gguf.get<std::vector<float>>(key);
    if (values.size() != 3) fail("{} should have 3 values", key);
    return std::array{values[0], values[1], values[2]};
  };
  constexpr const char* kEpsilon = "clip.vision.attention.layer_norm_epsilon";
  ModelSettings settings{.layers = size("block_count", kMaxLayers),
                         .width = size("embedding_length", kMaxWidth),
                         .feed_forward_width = size("feed_forward_length", kMaxWidth),
                         .heads = size("attention.head_count", kMaxHeads),
                         .norm_epsilon = positive_float(kEpsilon, gguf.get<double>(kEpsilon)),
                         .vision = {.image_side = size("image_size", VisionSettings::kMaxSide),
                                    .patch_side = size("patch_size", VisionSettings::kMaxSide),
                                    .pool_side = size("projector.scale_factor", VisionSettings::kMaxSide, 4),
                                    .mean = colours("clip.vision.image_mean"),
                                    .deviation = colours("clip.vision.image_std")}};
  for (const float deviation : settings.vision.deviation) positive_float("clip.vision.image_std", deviation);
  return settings;
}

// Early files have these two the wrong way round.
std::string unswapped(const std::string& name) {
  return name.find("ffn_up") != std::string::npos ? replaced(name, "ffn_up", "ffn_down")
                                                  : replaced(name, "ffn_down", "ffn_up");
}

}  // namespace

Checkpoint open_mmproj(const std::filesystem::path& path) {
  const GgufFile gguf(path);
  Checkpoint encoder{path, "GGUF", path.stem().string()};
  encoder.settings = with_subject(path.string(), [&] {
    check_first_shard(gguf);
    return read_mmproj_settings(gguf);
  });
  const TensorMap stored = read_gguf_tensors(gguf, encoder.files);
  const auto up = stored.find("v.blk.0.ffn_up.weight");
  const bool is_swapped = up != stored.end() && up->second.columns != encoder.settings.width;
  for (const auto& [stored_name, tensor] : stored) {
    const std::string name = stored_name.substr(stored_name.starts_with("v.") ? 2 : 0);
    encoder.tensors.emplace(is_swapped ? unswapped(name) : name, tensor);
  }
  with_subject(path.string(), [&] { complete_image_encoder(encoder); });
  return encoder;
}

}  // namespace tovrin
