// The input is a picture, an mmproj file or a visual.mnn.
#include <cstdint>

#include "formats/vision/image_encoder.h"
#include "fuzz/checkpoint_fuzzing.h"
#include "image/picture.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tovrin;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    if (input.starts_with("\xff") || input.starts_with("\x89") || input.starts_with("RIFF")) {
      resized(decode_picture(input), 5, 3);
      return 0;
    }
    const test::FuzzFolder folder;
    const std::filesystem::path file = folder.path() / "visual.mnn";
    folder.write("visual.mnn", input);
    std::filesystem::create_symlink(TOVRIN_TEST_DATA "/vision/mnn/visual.mnn.weight", file.string() + ".weight");
    const Checkpoint encoder = input.starts_with("GGUF") ? open_mmproj(file) : mnn::open_image_encoder(file);
    for (const auto& [name, tensor] : encoder.tensors) read_floats(row_range(tensor, tensor.rows - 1, 1));
  } catch (const Error&) {
    return 0;  // Anything but an Error is a finding.
  }
  return 0;
}
