#include "formats/gguf/gguf_checkpoint.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "formats/gguf/gguf_settings.h"
#include "formats/gguf/gguf_tensors.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

// A projection has one row for each output. Its bias is a single row, and these turn it into a column and back so
// that both can be treated alike.
Tensor as_column(const Tensor& bias) {
  Tensor column{bias.name, WeightFormat::F32, bias.rows * bias.columns, 1};
  column.read_rows = [bias](size_t first_row, size_t count, std::byte* out) {
    std::memcpy(out, read_floats(bias).data() + first_row, count * sizeof(float));
  };
  return column;
}

Tensor as_row(const Tensor& column) {
  Tensor bias{column.name, column.format, 1, column.rows};
  bias.read_rows = [column](size_t, size_t count, std::byte* out) { column.read_rows(0, count * column.rows, out); };
  return bias;
}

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

// Leaves a layer's q, k and v weights, or their biases, as separate tensors in half-split order.
void repair_projections(const ModelSettings& settings, size_t layer, std::string_view kind, TensorMap& tensors) {
  const bool is_bias = kind == "bias";
  const auto name_of = [&](std::string_view part) { return fmt::format("blk.{}.attn_{}.{}", layer, part, kind); };
  const auto take = [&](std::string_view part, size_t outputs) -> std::optional<Tensor> {
    const auto node = tensors.extract(name_of(part));
    if (!node) return std::nullopt;
    const Tensor& tensor = node.mapped();
    if (is_bias ? tensor.rows != 1 || tensor.columns != outputs : tensor.rows != outputs) {
      fail(
          "tensor {} has the shape [{}, {}], but the model's settings give it {} outputs. Download or convert the "
          "model again",
          tensor.name, tensor.rows, tensor.columns, outputs);
    }
    return is_bias ? as_column(tensor) : tensor;
  };

  const size_t query_rows = settings.heads * settings.head_dim;
  const size_t key_rows = settings.kv_heads * settings.head_dim;
  const std::optional<Tensor> fused = take("qkv", query_rows + 2 * key_rows);
  size_t first_row = 0;
  for (const std::string_view part : {"q", "k", "v"}) {
    const size_t rows = part == "q" ? query_rows : key_rows;
    std::optional<Tensor> tensor = take(part, rows);
    if (tensor && fused) fail("tensors {} and {} cannot both be there", tensor->name, fused->name);
    if (fused) tensor = row_range(*fused, first_row, rows);
    first_row += rows;
    if (!tensor) continue;
    tensor->name = name_of(part);
    if (settings.architecture == "llama" && part != "v") {
      tensor = half_split(*tensor, settings.head_dim, settings.rope.width);
    }
    tensors.emplace(tensor->name, is_bias ? as_row(*tensor) : *tensor);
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

void absorb_quirks(ModelSettings& settings, TensorMap& tensors) {
  if (tensors.empty()) fail("the file holds no weights. Download the whole model");
  // Some publishers keep the image encoder in the same file.
  std::erase_if(tensors,
                [](const auto& entry) { return entry.first.starts_with("v.") || entry.first.starts_with("mm."); });
  if (settings.architecture == "llama") fold_rope_divisors(settings, tensors);
  for (size_t layer = 0; layer < settings.layers; ++layer) {
    repair_projections(settings, layer, "weight", tensors);
    repair_projections(settings, layer, "bias", tensors);
  }
}

}  // namespace

Checkpoint open_gguf_checkpoint(const std::filesystem::path& path) {
  const GgufFile gguf(path);
  Checkpoint checkpoint{.path = path, .container = "GGUF"};
  with_subject(path.string(), [&] {
    check_first_shard(gguf);
    checkpoint.settings = read_gguf_settings(gguf);
    checkpoint.name = gguf.find<std::string>("general.name").value_or("");
  });
  if (!is_plain_name(checkpoint.name)) checkpoint.name = path.stem().string();
  checkpoint.tensors = read_gguf_tensors(gguf);
  with_subject(path.string(), [&] { absorb_quirks(checkpoint.settings, checkpoint.tensors); });
  return checkpoint;
}

}  // namespace tovrin
