#include "formats/prediction_block.h"

#include "formats/tensor_views.h"

namespace tovrin {

Checkpoint prediction_block(const Checkpoint& checkpoint) {
  Checkpoint block{checkpoint.path, checkpoint.container, checkpoint.name + "'s prediction block", checkpoint.settings};
  ModelSettings& settings = block.settings;
  settings.layers = 1;
  settings.windows = {0};
  settings.is_recurrent.clear();
  settings.is_dense.clear();
  TensorMap& tensors = block.tensors = checkpoint.read_prediction_block(settings);
  settings.architecture = "qwen35-prediction";

  const auto take = [&](std::string_view part) -> std::optional<Tensor> {
    auto node = tensors.extract(fmt::format("blk.0.nextn.{}.weight", part));
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  };
  const auto put = [&](const std::string& name, Tensor tensor) {
    tensor.name = name;
    tensors.insert_or_assign(name, std::move(tensor));
  };
  // The block may have its own of each.
  for (const auto& [own, name] : {std::pair("embed_tokens", "token_embd.weight"),
                                  {"shared_head_head", "output.weight"},
                                  {"shared_head_norm", "output_norm.weight"}}) {
    if (std::optional<Tensor> tensor = take(own)) {
      put(name, *std::move(tensor));
    } else if (checkpoint.tensors.contains(name)) {
      put(name, checkpoint.tensors.at(name));
    }
  }
  // A product with two rows joined is the sum of two products.
  if (const std::optional<Tensor> joined = take("eh_proj")) {
    const size_t width = settings.width;
    if (joined->columns != 2 * width)
      fail("tensor {} has {} columns instead of {}", joined->name, joined->columns, 2 * width);
    put("blk.0.nextn.e_proj.weight", column_range(*joined, 0, width));
    put("blk.0.nextn.h_proj.weight", column_range(*joined, width, width));
  }
  return block;
}

}  // namespace tovrin
