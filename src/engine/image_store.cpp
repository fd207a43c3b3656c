#include "engine/image_store.h"

#include <algorithm>
#include <limits>
#include <random>

#include "base/hash.h"
#include "image/picture.h"

namespace tovrin {
namespace {

constexpr size_t kLatestImages = 4;

}  // namespace

size_t without_cutting_an_image(std::span<const Token> tokens, size_t most) {
  if (most >= tokens.size()) return tokens.size();
  while (most > 0 && is_image(tokens[most]) && tokens[most - 1] == tokens[most]) --most;
  return most;
}

std::shared_ptr<Image> ImageStore::take(std::string file) {
  if (!encoder_) fail("this model cannot see images: {}", blindness_);
  static const uint64_t seed = uint64_t{std::random_device()()} << 32 | std::random_device()();
  const auto bytes = std::as_bytes(std::span(file));
  const Digest digest{hash_bytes(bytes, seed), hash_bytes(bytes, ~seed)};
  if (std::shared_ptr<Image> known = recall(digest)) return known;

  const std::scoped_lock one_decoder(decoding_);
  if (std::shared_ptr<Image> known = recall(digest)) return known;
  // A bad file is refused at once. The pixels would take too much room in a queue.
  const size_t pixels = decode_picture(file).rgb.size() / 3;

  const std::scoped_lock lock(mutex_);
  TOVRIN_ASSERT(last_token_ > std::numeric_limits<Token>::min());
  std::erase_if(images_, [](const auto& entry) { return entry.second.expired(); });
  std::erase_if(tokens_, [&](const auto& entry) { return !images_.contains(entry.second); });
  auto image =
      std::make_shared<Image>(Image{--last_token_, encoder_->settings.vision.tokens(), pixels, std::move(file)});
  tokens_[digest] = image->token;
  images_[image->token] = image;
  latest_.push_back(image);
  if (latest_.size() > kLatestImages) latest_.pop_front();
  return image;
}

std::shared_ptr<Image> ImageStore::recall(const Digest& digest) {
  const std::scoped_lock lock(mutex_);
  const auto token = tokens_.find(digest);
  return token == tokens_.end() ? nullptr : images_.at(token->second).lock();
}

std::shared_ptr<Image> ImageStore::find(Token token) const {
  const std::scoped_lock lock(mutex_);
  const auto image = images_.find(token);
  return image == images_.end() ? nullptr : image->second.lock();
}

}  // namespace tovrin
