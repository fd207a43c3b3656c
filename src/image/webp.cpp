#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "image/decoders.h"

namespace tovrin::image {

// The decoder for animations takes a still image as one frame.
Picture decode_webp(std::string_view file) {
  constexpr std::string_view kDamage = "it is damaged or cut short";
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()), file.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data), WebPDemuxDelete);
  if (!chunks) fail_to_decode("WebP", kDamage);
  Picture picture = blank_picture(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH),
                                  WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT));

  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                   WebPAnimDecoderDelete);
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0) fail_to_decode("WebP", kDamage);
  for (size_t pixel = 0; pixel < picture.width * picture.height; ++pixel) {
    std::copy_n(rgba + 4 * pixel, 3, &picture.rgb[3 * pixel]);
  }

  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0) {
    picture.orientation = orientation_in({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  }
  WebPDemuxReleaseChunkIterator(&exif);
  return picture;
}

}  // namespace tovrin::image
