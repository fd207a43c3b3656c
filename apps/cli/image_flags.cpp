#include "cli/image_flags.h"

#include "cli/values.h"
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
  resolve_image_encoder(checkpoint, model_name, flags.mmproj, download_settings(), progress);
  const bool is_from_hub = checkpoint.container != "safetensors" && !std::filesystem::exists(model_name);
  if (!checkpoint.image_encoder && !flags.files.empty() && is_from_hub &&
      checkpoint.settings.architecture == "gemma3") {
    resolve_image_encoder(checkpoint, model_name, model_name, download_settings(), progress);
  }
}

std::shared_ptr<Image> open_image(const std::string& path, ImageStore& store) {
  std::string file = read_file(path, kMaxImageBytes);
  return with_subject(path, [&] { return store.take(std::move(file)); });
}

}  // namespace tovrin::cli
