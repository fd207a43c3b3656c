#include "formats/gguf/gguf_checkpoint.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/fused_tensors.h"
#include "formats/gguf/gguf_settings.h"
#include "formats/gguf/gguf_tensors.h"
#include "formats/reader_support.h"
#include "formats/rope_order.h"

namespace tovrin {
namespace {

// Llama 3's scaling, and which of Gemma 4's pairs keep still, are stored as a tensor of divisors.
void fold_rope_divisors(ModelSettings& settings, TensorMap& tensors) {
  const auto node = tensors.extract("rope_freqs.weight");
  if (!node) return;
  const Tensor& tensor = node.mapped();
  const size_t pairs = settings.rope.width / 2;
  if (tensor.rows != 1 || tensor.columns != pairs) {
    fail("tensor {} has the shape [{}, {}], but RoPE has {} frequencies", tensor.name, tensor.rows, tensor.columns,
         pairs);
  }
  const std::vector<float> divisors = read_floats(tensor);
  settings.rope.divisors.resize(pairs, 1);
  for (size_t i = 0; i < pairs; ++i) {
    settings.rope.divisors[i] = positive_float("a value in " + tensor.name, settings.rope.divisors[i] * divisors[i]);
  }
}

bool has_prefixed(const TensorMap& tensors, std::string_view prefix) {
  const auto entry = tensors.lower_bound(prefix);
  return entry != tensors.end() && entry->first.starts_with(prefix);
}

void erase_prefixed(TensorMap& tensors, std::string_view prefix) {
  auto entry = tensors.lower_bound(prefix);
  while (entry != tensors.end() && entry->first.starts_with(prefix)) entry = tensors.erase(entry);
}

void drop_prediction_blocks(size_t layers, size_t prediction_blocks, TensorMap& tensors) {
  if (prediction_blocks == 0) return;
  for (size_t block = 0; block < prediction_blocks; ++block) {
    const std::string prefix = fmt::format("blk.{}.", layers + block);
    if (has_prefixed(tensors, prefix) && !has_prefixed(tensors, prefix + "nextn.")) {
      fail(
          "nextn_predict_layers makes block {} a prediction block, but it has no nextn tensors. Convert the model "
          "again",
          layers + block);
    }
    erase_prefixed(tensors, prefix);
  }
  if (!has_prefixed(tensors, "blk.")) {
    fail("this is a model's prediction block (MTP), not the model. Name the GGUF file that was published beside it");
  }
}

// The first, which is all that Qwen3.5 has.
void keep_prediction_block(Checkpoint& checkpoint) {
  const std::string prefix = fmt::format("blk.{}.", checkpoint.settings.layers);
  TensorMap block;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (name.starts_with(prefix)) block.emplace("blk.0." + name.substr(prefix.size()), tensor);
  }
  if (block.empty()) return;
  checkpoint.read_prediction_block = [block](const ModelSettings& settings) {
    TensorMap tensors = block;
    split_fused_tensors(settings, tensors);
    return tensors;
  };
}

void absorb_quirks(ModelSettings& settings, size_t prediction_blocks, TensorMap& tensors) {
  if (tensors.empty()) fail("the file holds no weights. Download the whole model");
  // Some publishers keep the image encoder in the same file.
  erase_prefixed(tensors, "v.");
  erase_prefixed(tensors, "mm.");
  drop_prediction_blocks(settings.layers, prediction_blocks, tensors);
  split_fused_tensors(settings, tensors);
  if (settings.architecture == "llama") {
    fold_rope_divisors(settings, tensors);
    order_rope_pairs(settings, tensors);
  }
  if (settings.architecture == "gemma4") {
    if (!tensors.contains("rope_freqs.weight")) fail("tensor rope_freqs.weight is missing. Convert the model again");
    fold_rope_divisors(settings, tensors);
    const auto first_full = std::ranges::find(settings.windows, 0) - settings.windows.begin();
    settings.keys_are_values = !tensors.contains(fmt::format("blk.{}.attn_v.weight", first_full));  // No key says so.
  }
}

}  // namespace

Checkpoint open_gguf_checkpoint(const std::filesystem::path& path) {
  const GgufFile gguf(path);
  Checkpoint checkpoint{.path = path, .container = "GGUF"};
  const GgufSettings stated = with_subject(path.string(), [&] {
    check_first_shard(gguf);
    checkpoint.name = gguf.find<std::string>("general.name").value_or("");
    return read_gguf_settings(gguf);
  });
  checkpoint.settings = stated.model;
  if (!is_plain_name(checkpoint.name)) checkpoint.name = path.stem().string();
  checkpoint.tensors = read_gguf_tensors(gguf, checkpoint.files);
  if (stated.prediction_blocks > 0 && checkpoint.settings.architecture.starts_with("qwen35")) {
    keep_prediction_block(checkpoint);
  }
  with_subject(path.string(),
               [&] { absorb_quirks(checkpoint.settings, stated.prediction_blocks, checkpoint.tensors); });
  return checkpoint;
}

}  // namespace tovrin
