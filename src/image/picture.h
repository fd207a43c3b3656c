// From a JPEG, PNG or WebP file to pixels, as Pillow's exif_transpose(), convert("RGB") and resize() give them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tovrin {

inline constexpr size_t kMaxImageBytes = size_t{128} << 20;  // of a file
inline constexpr size_t kMaxPixels = 128'000'000;
inline constexpr size_t kMaxImageSide = 65535;

struct Picture {
  size_t width = 0;
  size_t height = 0;
  std::vector<uint8_t> rgb;  // [height][width][3]
  int orientation = 1;       // EXIF's: how it has to be turned, from 1 to 8
};

// Of an animation, the first frame. Alpha and colour profiles are ignored. The limits are checked before any pixel is
// decoded.
Picture decode_picture(std::string_view file);

// Upright, and stretched with a triangle filter that widens as the picture shrinks.
Picture resized(const Picture& picture, size_t width, size_t height);

}  // namespace tovrin
