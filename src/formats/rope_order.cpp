#include "formats/rope_order.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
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

}  // namespace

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

}  // namespace tovrin
