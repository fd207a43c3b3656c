// An image encoder is a model of its own, whose one step takes every patch of an image.
#pragma once

#include "engine/model.h"
#include "image/picture.h"

namespace tovrin {

// Roughly what it needs once it is loaded.
uint64_t image_encoder_bytes(const Checkpoint& encoder);

// On the device that reads `target`'s prompts. `options` are the target's.
std::shared_ptr<Model> load_image_encoder(const Checkpoint& encoder, const Plan& target, ModelOptions options,
                                          const Progress& progress);

// [tokens, the language model's width], of a picture that has the encoder's size.
std::vector<float> encode_image(const std::shared_ptr<Model>& encoder, const VisionSettings& vision,
                                const Picture& picture, const Progress& progress);

}  // namespace tovrin
