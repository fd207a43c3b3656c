#include <turbojpeg.h>

#include <memory>

#include "image/decoders.h"

namespace tovrin::image {
namespace {

// ITU-T T.81, B.1.1: a segment is 0xff, its kind, and a length that counts itself. Any 0xff before it is padding.
std::string_view exif_segment(std::string_view file) {
  constexpr size_t kApp1 = 0xe1;
  constexpr size_t kStartOfScan = 0xda;
  const auto byte = [&](size_t at) -> size_t { return static_cast<uint8_t>(file[at]); };
  for (size_t at = 2; at + 4 <= file.size() && byte(at + 1) != kStartOfScan;) {
    const bool is_segment = byte(at) == 0xff && byte(at + 1) != 0xff;
    const size_t length = byte(at + 2) << 8 | byte(at + 3);
    const std::string_view payload = file.substr(at + 4, length - 2);
    if (is_segment && byte(at + 1) == kApp1 && payload.starts_with(kExifMark)) return payload;
    at += is_segment ? 2 + length : 1;
  }
  return {};
}

// Inks are stored inverted, as Adobe does.
void mix_inks(Picture& picture) {
  const size_t pixels = picture.width * picture.height;
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    const unsigned light = picture.rgb[4 * pixel + 3];
    for (size_t ink = 0; ink < 3; ++ink) {
      picture.rgb[3 * pixel + ink] = static_cast<uint8_t>((picture.rgb[4 * pixel + ink] * light + 127) / 255);
    }
  }
  picture.rgb.resize(3 * pixels);
}

}  // namespace

Picture decode_jpeg(std::string_view file) {
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  if (!decoder) throw std::bad_alloc();
  // Cameras write files with small flaws, which are only warnings. So is an early end, which would leave a grey part.
  const auto check = [&](int status) {
    if (status == 0) return;
    const std::string_view reason = tjGetErrorStr2(decoder.get());
    if (tjGetErrorCode(decoder.get()) != TJERR_WARNING || reason.starts_with("Premature end"))
      fail_to_decode("JPEG", reason);
  };
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colours = 0;
  check(tjDecompressHeader3(decoder.get(), bytes, file.size(), &width, &height, &subsampling, &colours));
  const bool has_inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
  Picture picture = blank_picture(static_cast<size_t>(width), static_cast<size_t>(height), has_inks ? 4 : 3);
  check(tjDecompress2(decoder.get(), bytes, file.size(), picture.rgb.data(), width, 0, height,
                      has_inks ? TJPF_CMYK : TJPF_RGB, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS));
  if (has_inks) mix_inks(picture);
  picture.orientation = orientation_in(exif_segment(file));
  return picture;
}

}  // namespace tovrin::image
