// The small Gemma 3 that sees, and its chat. tests/oracles/make_vision.py makes both.
#pragma once

#include <nlohmann/json.hpp>

#include <cstring>

#include "engine/generation.h"
#include "engine/logits.h"
#include "formats/vision/image_encoder.h"
#include "support/support.h"

namespace tovrin::test {

inline std::string vision_file(const std::string& name) { return read_file(data_path("vision/" + name), 1 << 20); }

inline Checkpoint seeing_model(const std::string& name = "folder") {
  Checkpoint checkpoint = open_checkpoint(data_path("vision/" + name));
  add_image_encoder(checkpoint);
  return checkpoint;
}

inline Prompt chat_with_images(ImageStore& store, const char* second = "tall.jpg") {
  constexpr Token kPlaceholder = 8;
  Prompt prompt{.tokens = parse_json(vision_file("chat.json"))["ids"].get<std::vector<Token>>(),
                .images = {store.take(vision_file("wide.png")), store.take(vision_file(second))}};
  for (const auto& image : prompt.images) {
    std::fill_n(std::ranges::find(prompt.tokens, kPlaceholder), image->length, image->token);
  }
  return prompt;
}

inline double embedding_error(const Images& images, const std::string& oracle = "embeddings.f32") {
  const std::string bytes = vision_file(oracle);
  Logits expected(bytes.size() / sizeof(float));
  std::memcpy(expected.data(), bytes.data(), bytes.size());
  Logits rows;
  for (const auto& image : images) rows.insert(rows.end(), image->rows.begin(), image->rows.end());
  return relative_error(rows, expected);
}

}  // namespace tovrin::test
