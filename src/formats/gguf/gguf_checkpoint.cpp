#include "formats/gguf/gguf_checkpoint.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "formats/fused_tensors.h"
#include "formats/gguf/gguf_settings.h"
#include "formats/gguf/gguf_tensors.h"
#include "formats/reader_support.h"
#include "formats/tensor_views.h"

namespace tovrin {
namespace {

// The file has RoPE's pairs side by side. This yields each head's first members, then its second, then the rows that
// do not turn. One read serves all that is wanted of a head.
Tensor half_split(const Tensor& stored, size_t head_dim, size_t rope_width) {
  Tensor tensor = stored;
  tensor.read_rows = [stored, head_dim, rope_width](size_t first_row, size_t count, std::byte* out) {
    const auto stored_row = [&](size_t row) {
      const size_t i = row % head_dim;
      const size_t pairs = rope_width / 2;
      return i < rope_width ? row - i + i % pairs * 2 + i / pairs : row;
    };
    const size_t row_bytes = stored.row_bytes();
    std::vector<std::byte> run;
    for (size_t begin = first_row, end = 0; begin < first_row + count; begin = end) {
      end = std::min(first_row + count, begin - begin % head_dim + head_dim);
      size_t lowest = stored.rows;
      size_t highest = 0;
      for (size_t row = begin; row < end; ++row) {
        lowest = std::min(lowest, stored_row(row));
        highest = std::max(highest, stored_row(row));
      }
      run.resize((highest - lowest + 1) * row_bytes);
      stored.read_rows(lowest, highest - lowest + 1, run.data());
      for (size_t row = begin; row < end; ++row) {
        std::memcpy(out + (row - first_row) * row_bytes, &run[(stored_row(row) - lowest) * row_bytes], row_bytes);
      }
    }
  };
  return tensor;
}

void order_rope_pairs(const ModelSettings& settings, TensorMap& tensors) {
  for (size_t layer = 0; layer < settings.layers; ++layer) {
    for (const std::string_view part : {"q.weight", "k.weight", "q.bias", "k.bias"}) {
      const auto found = tensors.find(fmt::format("blk.{}.attn_{}", layer, part));
      if (found == tensors.end()) continue;
      Tensor& tensor = found->second;
      const bool is_bias = part.ends_with("bias");
      tensor = half_split(is_bias ? as_column(tensor) : tensor, settings.head_dim, settings.rope.width);
      if (is_bias) tensor = as_row(tensor);
    }
  }
}

// Llama 3's scaling is stored as a tensor of divisors.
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
  with_subject(path.string(),
               [&] { absorb_quirks(checkpoint.settings, stated.prediction_blocks, checkpoint.tensors); });
  return checkpoint;
}

}  // namespace tovrin
