// A message's parts, joined into the one string that templates see.
#pragma once

#include <string>

#include "serving/request.h"

namespace tovrin {

inline constexpr size_t kMaxRequestImages = 256;
inline constexpr uint64_t kMaxRequestPixels = 1'000'000'000;  // which a few small files can hold

// Adds the image in `file` to the request, and returns what stands for it in a message.
std::string add_image(std::string file, const ServedModel& model, Request& request);

class Content {
 public:
  Content(const ServedModel& model, Request& request) : model_(model), request_(request) {}

  // In the shape of any API.
  static bool is_image_part(const Fields& part);

  // Takes text and images, and refuses any other part.
  void add(const Fields& part);

  const std::string& text() const { return text_; }

 private:
  const ServedModel& model_;
  Request& request_;
  std::string text_;
  bool ends_with_image_ = false;
};

// A string, or an array of such parts.
std::string read_content(const Fields& message, const ServedModel& model, Request& request);

}  // namespace tovrin
