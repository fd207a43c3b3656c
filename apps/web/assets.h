// The chat page, which the build compiles in.
#pragma once

#include <optional>
#include <string_view>

namespace tovrin {

// The views are into the program's image, so they never dangle.
struct WebFile {
  std::string_view media_type, bytes;
};

// `path` is a URL's, without its query. "/" is the page.
std::optional<WebFile> find_web_file(std::string_view path);

}  // namespace tovrin
