// What the commands that take images share.
#pragma once

#include "cli/command.h"
#include "engine/image_store.h"

namespace tovrin::cli {

struct ImageFlags {
  std::string mmproj;
  bool is_blind = false;
  std::vector<std::string> files;

  // For a command that gets no images but `files`.
  ImageFlags if_needed() const { return {mmproj, is_blind || files.empty(), files}; }
};

// --mmproj and --no-mmproj.
std::vector<Flag> encoder_flags(ImageFlags& flags);
Flag image_flag(ImageFlags& flags, std::string help);

// Gives the checkpoint its image encoder. Downloads one that is named, or that `files` need for a model from the hub.
void prepare_for_images(Checkpoint& checkpoint, const std::string& model_name, const ImageFlags& flags,
                        const Progress& progress);

std::shared_ptr<Image> open_image(const std::string& path, ImageStore& store);

}  // namespace tovrin::cli
