// clang-format off: each of these needs the one before it
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <csetjmp>

#include "image/decoders.h"

namespace tovrin::image {
namespace {

constexpr int kMaxScans = 500;  // Each goes over the whole picture, and real files have about ten.
constexpr int kExifMarker = JPEG_APP0 + 1;

class JpegReader {
 public:
  JpegReader() {
    jpeg.client_data = this;
    jpeg.err = jpeg_std_error(&errors_);
    errors_.error_exit = on_error;
    errors_.emit_message = on_warning;
    require([&] { jpeg_create_decompress(&jpeg); });
    monitor_.progress_monitor = on_progress;
    jpeg.progress = &monitor_;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg); }

  // libjpeg leaves `work` by longjmp, so that must own nothing.
  template <typename Work>
  void require(const Work& work) {
    if (setjmp(exit_) != 0) {
      std::array<char, JMSG_LENGTH_MAX> reason{};
      errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg), reason.data());
      fail_to_decode("JPEG", jpeg.input_scan_number > kMaxScans ? "it has too many scans" : reason.data());
    }
    work();
  }

  jpeg_decompress_struct jpeg{};

 private:
  static JpegReader& reader_of(j_common_ptr common) { return *static_cast<JpegReader*>(common->client_data); }
  static void on_error(j_common_ptr common) { std::longjmp(reader_of(common).exit_, 1); }

  // Cameras write files with small flaws. An early end is only a warning too, but would leave a grey part.
  static void on_warning(j_common_ptr common, int /*level*/) {
    if (common->err->msg_code == JWRN_JPEG_EOF) on_error(common);
  }

  static void on_progress(j_common_ptr common) {
    if (reader_of(common).jpeg.input_scan_number > kMaxScans) on_error(common);
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr monitor_{};
  std::jmp_buf exit_{};
};

int orientation_of(const jpeg_decompress_struct& jpeg) {
  for (const auto* marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view payload(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (payload.starts_with(kExifMark)) return orientation_in(payload);
  }
  return 1;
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
  JpegReader reader;
  jpeg_decompress_struct& jpeg = reader.jpeg;
  reader.require([&] {
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&jpeg, kExifMarker, 0xffff);
    jpeg_read_header(&jpeg, TRUE);
  });
  const size_t channels = jpeg.out_color_space == JCS_CMYK ? 4 : 3;
  Picture picture = blank_picture(jpeg.image_width, jpeg.image_height, channels);
  picture.orientation = orientation_of(jpeg);
  if (channels == 3) jpeg.out_color_space = JCS_RGB;
  reader.require([&] {
    jpeg_start_decompress(&jpeg);
    while (jpeg.output_scanline < jpeg.output_height) {
      JSAMPROW row = &picture.rgb[jpeg.output_scanline * picture.width * channels];
      jpeg_read_scanlines(&jpeg, &row, 1);
    }
  });
  if (channels == 4) mix_inks(picture);
  return picture;
}

}  // namespace tovrin::image
