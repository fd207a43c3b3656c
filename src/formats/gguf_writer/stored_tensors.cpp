#include "formats/gguf_writer/stored_tensors.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/layer_tensor_name.h"
#include "formats/tensor_views.h"

namespace tovrin {
namespace {

// These take and give one row for each output.

Tensor with_pairs_side_by_side(const Tensor& half_split, size_t head_dim, size_t rope_width) {
  return gather_rows(half_split, half_split.rows, [=](size_t row) {
    const size_t i = row % head_dim;
    return i < rope_width ? row - i + i / 2 + i % 2 * (rope_width / 2) : row;
  });
}

Tensor with_gates(const Tensor& queries, const Tensor& gates, size_t head_dim) {
  TOVRIN_ASSERT(queries.format == gates.format && queries.rows == gates.rows);
  return gather_rows(stacked(queries.name, {queries, gates}), 2 * queries.rows, [=, rows = queries.rows](size_t row) {
    const size_t run = row / head_dim;
    return run % 2 * rows + run / 2 * head_dim + row % head_dim;
  });
}

Tensor stored_in_layer(const Checkpoint& checkpoint, Tensor tensor, const LayerTensorName& name) {
  const ModelSettings& settings = checkpoint.settings;
  if (name.part.ends_with("_exps.weight")) tensor.experts = settings.experts.count;
  const bool is_query = name.part.starts_with("attn_q.");
  const bool is_paired = settings.architecture == "llama" && (is_query || name.part.starts_with("attn_k."));
  const bool is_gated = settings.gated_attention && is_query;
  if (!is_paired && !is_gated) return tensor;

  const bool is_bias = name.part.ends_with(".bias");
  const auto by_output = [&](const Tensor& part) { return is_bias ? as_column(part) : part; };
  if (is_paired) {
    tensor = with_pairs_side_by_side(by_output(tensor), settings.head_dim, settings.rope.width);
  } else {
    const std::string gates = fmt::format("blk.{}.attn_q_gate.{}", name.layer, is_bias ? "bias" : "weight");
    tensor = with_gates(by_output(tensor), by_output(checkpoint.tensors.at(gates)), settings.head_dim);
  }
  return is_bias ? as_row(tensor) : tensor;
}

}  // namespace

std::vector<Tensor> tensors_as_gguf_stores_them(const Checkpoint& checkpoint) {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    const std::optional<LayerTensorName> in_layer = LayerTensorName::parse(name);
    if (in_layer && in_layer->part.starts_with("attn_q_gate.")) continue;
    tensors.push_back(in_layer ? stored_in_layer(checkpoint, tensor, *in_layer) : tensor);
    tensors.back().name = name;
  }
  std::ranges::stable_sort(tensors, {}, [](const Tensor& tensor) {
    const std::optional<LayerTensorName> in_layer = LayerTensorName::parse(tensor.name);
    return in_layer ? in_layer->layer + 1 : 0;
  });
  return tensors;
}

}  // namespace tovrin
