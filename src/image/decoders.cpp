#include "image/decoders.h"

#include "base/error.h"

namespace tovrin {
namespace image {

Picture blank_picture(size_t width, size_t height, size_t channels) {
  if (width == 0 || height == 0) fail("the image has no pixels");
  if (width > kMaxImageSide || height > kMaxImageSide || width * height > kMaxPixels) {
    fail("the image has {} x {} pixels, and the limit is {} million, with {} on a side. Scale it down", width, height,
         kMaxPixels / 1'000'000, kMaxImageSide);
  }
  return {width, height, std::vector<uint8_t>(width * height * channels)};
}

// TIFF 6.0, section 2: a byte order, the place of a directory, and there entries of 12 bytes.
int orientation_in(std::string_view exif) {
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kLong = 4;
  if (exif.starts_with(kExifMark)) exif.remove_prefix(kExifMark.size());
  const auto number_at = [&](size_t at, size_t bytes) {
    size_t number = 0;
    for (size_t i = 0; i < bytes && at + bytes <= exif.size(); ++i) {
      number = number << 8 | static_cast<uint8_t>(exif[at + (exif.starts_with("II") ? bytes - 1 - i : i)]);
    }
    return number;
  };
  const size_t directory = number_at(4, 4);
  for (size_t entry = 0, at = directory + 2; entry < number_at(directory, 2); ++entry, at += 12) {
    if (number_at(at, 2) != kOrientationTag) continue;
    const size_t orientation = number_at(at + 8, number_at(at + 2, 2) == kLong ? 4 : 2);
    if (orientation >= 1 && orientation <= 8) return static_cast<int>(orientation);
  }
  return 1;
}

void fail_to_decode(std::string_view format, std::string_view reason) {
  fail("the {} image cannot be read ({}). Save it again", format, reason);
}

}  // namespace image

Picture decode_picture(std::string_view file) {
  if (file.size() > kMaxImageBytes) fail("the image's file is over the limit of {} MiB", kMaxImageBytes >> 20);
  const auto has_at = [&](size_t at, std::string_view mark) {
    return file.size() > at && file.substr(at).starts_with(mark);
  };
  if (has_at(0, "\xff\xd8\xff")) return image::decode_jpeg(file);
  if (has_at(0, "\x89PNG")) return image::decode_png(file);
  if (has_at(0, "RIFF") && has_at(8, "WEBP")) return image::decode_webp(file);
  const char* const found = has_at(0, "GIF8") ? "a GIF" : has_at(4, "ftyp") ? "HEIC, AVIF or a video" : "none of them";
  fail("an image must be a JPEG, PNG or WebP file, and this is {}", file.empty() ? "empty" : found);
}

}  // namespace tovrin
