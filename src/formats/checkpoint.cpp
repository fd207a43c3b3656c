#include "formats/checkpoint.h"

#include <utility>

#include "base/error.h"
#include "formats/gguf/gguf_checkpoint.h"
#include "formats/huggingface/folder_checkpoint.h"
#include "formats/locate.h"
#include "formats/mllm/reader.h"
#include "formats/mnn/checkpoint.h"
#include "formats/recipe.h"

namespace tovrin {

Checkpoint open_checkpoint(const std::filesystem::path& path, const SideFiles& side_files) {
  using enum ModelLocation::Kind;
  const auto [kind, place] = locate_model(path, side_files);
  if (kind == Mnn) return mnn::open_checkpoint(place);
  if (kind == Mllm) return mllm::open_checkpoint(place, side_files);
  return kind == Gguf ? open_gguf_checkpoint(place) : open_folder_checkpoint(place);
}

size_t quantize_matrices(Checkpoint& checkpoint, WeightFormat format) {
  const FormatInfo& target = format_info(format);
  if (target.encode == nullptr) fail("weights cannot be converted to {}. Choose Q8_0 or Q4_0", target.name);
  size_t count = 0;
  for (auto& [name, tensor] : checkpoint.tensors) {
    const bool is_float_matrix = format_info(tensor.format).is_float() && tensor.rows > 1;
    if (!is_float_matrix || tensor.format == format || tensor.columns % target.block_weights != 0) continue;
    if (needs_precision(name) || name == kPerLayerTableName) continue;
    tensor = converted(std::move(tensor), format);
    ++count;
  }
  return count;
}

}  // namespace tovrin
