// A model's image encoder is a checkpoint of its own, with an mmproj file's names less their "v.". Its patch embedding
// and its projection are plain matrices of [outputs, inputs].
#pragma once

#include <filesystem>
#include <optional>

#include "formats/checkpoint.h"

namespace tovrin {

inline constexpr std::string_view kImageEncoderArchitecture = "gemma3-vision";

// Sets `model.image_encoder` from `mmproj`, which may be a visual.mnn too, or if that is empty from the model's folder,
// a file beside it, or `elsewhere`. Only `mmproj` can be an error: otherwise `model.blindness` says what is wrong.
void add_image_encoder(Checkpoint& model, const std::filesystem::path& mmproj = {},
                       const std::filesystem::path& elsewhere = {});

// Makes the float matrices of its layers yield Q8_0, and returns how many that were.
size_t quantize_image_encoder(Checkpoint& model);

// The readers behind it.
Checkpoint open_mmproj(const std::filesystem::path& path);
std::optional<Checkpoint> open_folder_encoder(const std::filesystem::path& folder);
namespace mnn {
Checkpoint open_image_encoder(const std::filesystem::path& path);
}

// Checks the sizes, and reshapes those two matrices. The projection is left alone if its output's width is known.
void complete_image_encoder(Checkpoint& encoder);

}  // namespace tovrin
