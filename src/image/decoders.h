// One decoder for each library, and what they share.
#pragma once

#include "image/picture.h"

namespace tovrin::image {

Picture decode_jpeg(std::string_view file);
Picture decode_png(std::string_view file);
Picture decode_webp(std::string_view file);

// With room for so many channels. Refuses a size past the limits.
Picture blank_picture(size_t width, size_t height, size_t channels = 3);

// Of EXIF data, with or without the "Exif" that JPEG puts in front. 1 if it does not say.
int orientation_in(std::string_view exif);

[[noreturn]] void fail_to_decode(std::string_view format, std::string_view reason);

inline constexpr std::string_view kExifMark("Exif\0\0", 6);

}  // namespace tovrin::image
