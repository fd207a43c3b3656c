#include <png.h>

#include <csetjmp>
#include <cstring>
#include <string>

#include "base/error.h"
#include "image/decoders.h"

namespace tovrin::image {
namespace {

class PngReader {
 public:
  explicit PngReader(std::string_view file) : rest_(file) {
    if (info == nullptr) throw std::bad_alloc();
    png_set_read_fn(png, this, on_read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  // libpng leaves `work` by longjmp, so that must own nothing.
  template <typename Work>
  bool attempt(const Work& work) {
    if (setjmp(png_jmpbuf(png)) != 0) return false;
    work();
    return true;
  }

  std::string problem;
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);

 private:
  static void on_error(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->problem = message;
    png_longjmp(png, 1);
  }

  static void on_read(png_structp png, png_bytep out, size_t count) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it ends too early");
    std::memcpy(out, rest.data(), count);
    rest.remove_prefix(count);
  }

  std::string_view rest_;
};

}  // namespace

Picture decode_png(std::string_view file) {
  PngReader reader(file);
  png_structp png = reader.png;
  png_infop info = reader.info;
  const auto require = [&](const auto& work) {
    if (!reader.attempt(work)) fail_to_decode("PNG", reader.problem);
  };
  require([&] {
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours come next, with a better message.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, reinterpret_cast<png_const_bytep>("zTXt\0iTXt\0iCCP"), 3);
    png_read_info(png, info);
  });
  Picture picture = blank_picture(png_get_image_width(png, info), png_get_image_height(png, info));
  require([&] {
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    TOVRIN_ASSERT(png_get_rowbytes(png, info) == 3 * picture.width);
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t y = 0; y < picture.height; ++y) png_read_row(png, &picture.rgb[3 * picture.width * y], nullptr);
    }
  });

  reader.attempt([&] { png_read_end(png, info); });  // EXIF may come last. The pixels are whole in any case.
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png, info, &size, &exif) != 0)
    picture.orientation = orientation_in({reinterpret_cast<const char*>(exif), size});
  return picture;
}

}  // namespace tovrin::image
