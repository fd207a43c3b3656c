// The images that a model has been shown, by their content.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "base/token.h"
#include "formats/checkpoint.h"

namespace tovrin {

struct Image {
  Token token = 0;
  size_t length = 0;  // in tokens
  size_t pixels = 0;  // in its file

  // Only the model's thread touches these. Encoding turns the first into the second.
  std::string file;
  std::vector<float> rows;
  double seconds = 0;  // that the encoder took, once the picture was decoded and resized
};

using Images = std::vector<std::shared_ptr<Image>>;

// How many of `tokens` a step can take, up to `most`: an image's rows see each other, so none may be left for later.
size_t without_cutting_an_image(std::span<const Token> tokens, size_t most);

// An image is known for as long as a prompt or a session holds it, and a little longer. Safe to share between threads.
class ImageStore {
 public:
  explicit ImageStore(const Checkpoint& model) : encoder_(model.image_encoder), blindness_(model.blindness) {}

  const Checkpoint* encoder() const { return encoder_.get(); }

  // Throws Error if the model sees no images, or the file cannot be decoded.
  std::shared_ptr<Image> take(std::string file);

  std::shared_ptr<Image> find(Token token) const;  // null if it is not known

 private:
  using Digest = std::array<uint64_t, 2>;

  std::shared_ptr<Image> recall(const Digest& digest);

  const std::shared_ptr<const Checkpoint> encoder_;
  const std::string blindness_;
  std::mutex decoding_;  // one at a time, since a small file may hold many pixels
  mutable std::mutex mutex_;
  std::map<Digest, Token> tokens_;
  std::map<Token, std::weak_ptr<Image>> images_;
  std::deque<std::shared_ptr<Image>> latest_;
  Token last_token_ = 0;
};

}  // namespace tovrin
