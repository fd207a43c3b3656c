#include "serving/content.h"

#include "base/string_utils.h"
#include "engine/image_prompt.h"

namespace tovrin {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

std::string image_from_base64(std::string_view text) {
  std::optional<std::string> file = from_base64(text);
  if (!file) fail("the image is not in base64");
  return std::move(*file);
}

std::string from_data_url(std::string_view url) {
  const size_t comma = url.substr(0, 256).find(',');
  const std::string header = to_lower(url.substr(0, comma == url.npos ? 0 : comma));
  if (!header.starts_with("data:") || !header.ends_with(";base64")) {
    fail("expected a URL such as data:image/jpeg;base64,…. Tovrin neither fetches addresses nor reads files");
  }
  return image_from_base64(url.substr(comma + 1));
}

std::string add_image_part(const Fields& part, const ServedModel& model, Request& request) {
  std::string encoded;
  bool is_url = true;
  if (const std::optional<Fields> source = part.object("source")) {
    if (source->required_text("type") != "base64") source->refuse("type", R"(only "base64" is supported)");
    encoded = source->required_text("data");
    is_url = false;
  } else if (part.has_text("image_url")) {
    encoded = part.required_text("image_url");
  } else if (const std::optional<Fields> holder = part.object("image_url")) {
    encoded = holder->required_text("url");
  } else {
    part.refuse(part.required_text("type") == "image" ? "source" : "image_url", "it is missing");
  }
  return with_subject(part.path(), [&] {
    return add_image(is_url ? from_data_url(encoded) : image_from_base64(encoded), model, request);
  });
}

}  // namespace

std::string add_image(std::string file, const ServedModel& model, Request& request) {
  if (request.images.size() == kMaxRequestImages) fail("a request may have {} images at most", kMaxRequestImages);
  request.images.push_back(model.images->take(std::move(file)));
  uint64_t pixels = 0;
  for (const std::shared_ptr<Image>& image : request.images) pixels += image->pixels;
  if (pixels > kMaxRequestPixels)
    fail("a request's images may have {} million pixels in all. Shrink them", kMaxRequestPixels / 1'000'000);
  return mark_of(*request.images.back());
}

bool Content::is_image_part(const Fields& part) {
  const std::string type = part.required_text("type");
  return type == "image_url" || type == "input_image" || type == "image";
}

// Gemma 3's template trims the text beside an image.
void Content::add(const Fields& part) {
  if (is_image_part(part)) {
    text_.erase(text_.find_last_not_of(kSpace) + 1);
    text_ += add_image_part(part, model_, request_);
    ends_with_image_ = true;
    return;
  }
  const std::string type = part.required_text("type");
  if (type != "text" && !type.ends_with("_text")) {
    part.refuse("type", fmt::format("only text and images are supported, found {}", in_quotes(type)));
  }
  std::string text = part.required_text("text");
  if (std::exchange(ends_with_image_, false)) {
    text.erase(0, text.find_first_not_of(kSpace));
  } else if (!text_.empty()) {
    text_ += '\n';
  }
  text_ += text;
}

std::string read_content(const Fields& message, const ServedModel& model, Request& request) {
  if (message.has_text("content")) return message.required_text("content");
  Content content(model, request);
  for (const Fields& part : message.objects("content")) content.add(part);
  return content.text();
}

}  // namespace tovrin
