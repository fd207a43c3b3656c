#include "formats/vision/image_encoder.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

#include "base/arithmetic.h"
#include "base/string_utils.h"
#include "formats/locate.h"
#include "formats/model_limits.h"
#include "formats/tensor_views.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxPatches = 16384;

Tensor& required_tensor(Checkpoint& encoder, const std::string& name) {
  const auto found = encoder.tensors.find(name);
  if (found == encoder.tensors.end()) fail("the image encoder lacks its tensor {}. Download it again", name);
  return found->second;
}

Checkpoint open_encoder_file(const fs::path& path) {
  return equal_ignoring_case(path.extension().string(), ".mnn") ? mnn::open_image_encoder(path) : open_mmproj(path);
}

std::shared_ptr<const Checkpoint> suited_to(const Checkpoint& model, Checkpoint encoder) {
  if (const size_t width = encoder.settings.vision.output_width; width != model.settings.width) {
    fail("{} is for a model that is {} wide, and this one is {}. Take the mmproj file of the same size of model",
         encoder.path.string(), width, model.settings.width);
  }
  return std::make_shared<const Checkpoint>(std::move(encoder));
}

// Those whose names start most like the model's come first, then those that name no model, and then the most precise.
std::vector<fs::path> mmproj_files(const fs::path& model) {
  std::error_code ignored;
  std::vector<fs::path> files =
      list_folder(is_directory(model, ignored) ? model : absolute(model).parent_path(), ignored);
  const auto name_of = [](const fs::path& file) { return to_lower(file.filename().string()); };
  std::erase_if(files, [&](const fs::path& file) { return gguf_role(name_of(file)) != GgufRole::kImageEncoder; });
  std::ranges::stable_sort(files, std::greater(), [&](const fs::path& file) {
    const std::string name = replaced(name_of(file), "mmproj-", "");
    const std::string wanted = name_of(model);
    const size_t shared = std::ranges::mismatch(name, wanted).in1 - name.begin();
    const bool names_no_model = name.starts_with("model-") || name.find('-') == std::string::npos;
    return std::tuple(name.find_last_of("-._", shared) + 1, names_no_model, name.find("f16") != std::string::npos);
  });
  return files;
}

void find_image_encoder(Checkpoint& model, const fs::path& elsewhere) {
  if (model.container == "safetensors") {
    if (std::optional<Checkpoint> own = open_folder_encoder(model.path)) {
      model.image_encoder = suited_to(model, *std::move(own));
      return;
    }
  }
  std::optional<Error> first_error;
  std::vector<fs::path> files = mmproj_files(model.path);
  if (model.container == "MNN" && path_exists(model.path / "visual.mnn")) files.push_back(model.path / "visual.mnn");
  if (!elsewhere.empty()) files.push_back(elsewhere);
  for (const fs::path& file : files) {
    try {
      model.image_encoder = suited_to(model, open_encoder_file(file));
      return;
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
  }
  if (first_error) fail("{}", first_error->what());
  const size_t width = model.settings.width;
  const char* const size = width == 2560 ? "4b" : width == 3840 ? "12b" : width == 5376 ? "27b" : nullptr;
  fail("{}. {}", model.container == "MNN" ? "its folder has no visual.mnn" : "it has no image encoder",
       size == nullptr ? "Of Gemma 3's sizes, 4B, 12B and 27B have an mmproj file, which --mmproj names"
                       : fmt::format("--mmproj ggml-org/gemma-3-{}-it-GGUF downloads mmproj-model-f16.gguf, which is "
                                     "also found if it lies beside the model",
                                     size));
}

}  // namespace

void complete_image_encoder(Checkpoint& encoder) {
  ModelSettings& s = encoder.settings;
  VisionSettings& vision = s.vision;
  s.architecture = kImageEncoderArchitecture;
  if (s.width % s.heads != 0 || s.width / s.heads > kMaxHeadDim)
    fail("{} heads do not suit a width of {}", s.heads, s.width);
  s.kv_heads = s.heads;
  s.head_dim = s.width / s.heads;
  s.attention_scale = 1 / std::sqrt(static_cast<float>(s.head_dim));
  if (vision.pool_side == 0 || vision.image_side % (vision.patch_side * vision.pool_side) != 0) {
    fail("an image of {} pixels cannot be cut into patches of {} and pools of {}", vision.image_side, vision.patch_side,
         vision.pool_side);
  }
  s.trained_context = vision.patches();
  if (vision.patches() > kMaxPatches) fail("{} patches are more than the limit of {}", vision.patches(), kMaxPatches);
  if (required_tensor(encoder, "position_embd.weight").rows != vision.patches()) {
    fail("the image encoder's positions do not suit its {} patches. Download it again", vision.patches());
  }

  Tensor& patches = required_tensor(encoder, "patch_embd.weight");
  if (patches.columns == vision.patch_side && patches.rows == s.width * 3 * vision.patch_side) {
    patches = rows_joined(patches, 3 * vision.patch_side);
  }
  if (vision.output_width > 0) return;
  Tensor& projection = required_tensor(encoder, "mm.input_projection.weight");
  vision.output_width = projection.columns;
  projection = transposed(projection);
}

void add_image_encoder(Checkpoint& model, const fs::path& mmproj, const fs::path& elsewhere) {
  const std::string& architecture = model.settings.architecture;
  if (architecture != "gemma3") {
    model.blindness = fmt::format("only Gemma 3's image encoder is supported, and this is a {} model", architecture);
    if (!mmproj.empty()) fail("--mmproj: {}", model.blindness);
  } else if (!mmproj.empty()) {
    model.image_encoder = suited_to(model, open_encoder_file(mmproj));
  } else {
    try {
      find_image_encoder(model, elsewhere);
    } catch (const Error& error) {
      model.blindness = error.what();
    }
  }
}

// The feed-forward part is widened to whole blocks. What is added stays zero through its activation.
size_t quantize_image_encoder(Checkpoint& model) {
  if (!model.image_encoder) return 0;
  Checkpoint encoder = *model.image_encoder;
  const size_t block = format_info(WeightFormat::Q8_0).block_weights;
  const size_t stored = encoder.settings.feed_forward_width;
  const size_t widened = encoder.settings.feed_forward_width = round_up(stored, block);
  size_t count = 0;
  for (auto& [name, tensor] : encoder.tensors) {
    if (name.ends_with("ffn_up.weight") && tensor.rows == stored) tensor = padded(tensor, widened, tensor.columns);
    if ((name.ends_with("ffn_up.bias") || name.ends_with("ffn_down.weight")) && tensor.columns == stored) {
      tensor = padded(tensor, tensor.rows, widened);
    }
    if (name.starts_with("blk.") && tensor.rows > 1 && format_info(tensor.format).is_float() &&
        tensor.columns % block == 0) {
      tensor = converted(tensor, WeightFormat::Q8_0);
      ++count;
    }
  }
  model.image_encoder = std::make_shared<const Checkpoint>(std::move(encoder));
  return count;
}

}  // namespace tovrin
