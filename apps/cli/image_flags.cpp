#include "cli/image_flags.h"

#include "cli/values.h"
#include "formats/vision/image_encoder.h"
#include "hub/hub.h"
#include "image/picture.h"

namespace tovrin::cli {

std::vector<Flag> encoder_flags(ImageFlags& flags) {
  return {
      {"-mm,--mmproj", "FILE", "The image encoder, or a model on the hub that has it; by default, one beside the model",
       store(flags.mmproj)},
      {"--no-mmproj", "", "Leave no room for images", store(flags.is_blind, true)}};
}

Flag image_flag(ImageFlags& flags, std::string help) {
  return {"--image", "FILE", std::move(help), [&flags](const std::string& value) { flags.files.push_back(value); }};
}

void prepare_for_images(Checkpoint& checkpoint, const std::string& model_name, const ImageFlags& flags,
                        const Progress& progress) {
  if (flags.is_blind) return;
  const auto locate = [&](const std::string& name) {
    return resolve_model(name, download_settings(), ModelParts::kImageEncoder, progress);
  };
  if (!flags.mmproj.empty()) return add_image_encoder(checkpoint, locate(flags.mmproj));
  add_image_encoder(checkpoint, {}, cached_image_encoder(model_name, download_settings()));
  const bool is_from_hub = checkpoint.container != "safetensors" && !std::filesystem::exists(model_name);
  if (!checkpoint.image_encoder && !flags.files.empty() && is_from_hub &&
      checkpoint.settings.architecture == "gemma3") {
    add_image_encoder(checkpoint, locate(model_name));
  }
}

std::shared_ptr<Image> open_image(const std::string& path, ImageStore& store) {
  std::string file = read_file(path, kMaxImageBytes);
  return with_subject(path, [&] { return store.take(std::move(file)); });
}

}  // namespace tovrin::cli
