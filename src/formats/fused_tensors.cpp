#include "formats/fused_tensors.h"

#include <optional>
#include <utility>

#include "base/error.h"
#include "formats/tensor_views.h"

namespace tovrin {
namespace {

// A layer's weights, or its biases, each with one row for each output.
class Projections {
 public:
  Projections(TensorMap& tensors, size_t layer, bool biases) : tensors_(tensors), layer_(layer), biases_(biases) {}

  std::optional<Tensor> take(std::string_view part, size_t outputs) {
    const auto node = tensors_.extract(name_of(part));
    if (!node) return std::nullopt;
    const Tensor& tensor = node.mapped();
    if (biases_ ? tensor.rows != 1 || tensor.columns != outputs : tensor.rows != outputs) {
      fail(
          "tensor {} has the shape [{}, {}], but the model's settings give it {} outputs. Download or convert the "
          "model again",
          tensor.name, tensor.rows, tensor.columns, outputs);
    }
    return biases_ ? as_column(tensor) : tensor;
  }

  // `piece` still has the name of the tensor that it was cut from.
  void put(std::string_view part, Tensor piece) {
    const std::string source = std::exchange(piece.name, name_of(part));
    if (!tensors_.emplace(piece.name, biases_ ? as_row(piece) : piece).second) {
      fail("tensors {} and {} cannot both be there", piece.name, source);
    }
  }

  // `fused` has `run` rows of the one, then `run` of the other, and so on.
  void put_alternating(std::string_view first, std::string_view second, const Tensor& fused, size_t run) {
    put(first, gather_rows(fused, fused.rows / 2, [run](size_t row) { return row + row / run * run; }));
    put(second, gather_rows(fused, fused.rows / 2, [run](size_t row) { return row + row / run * run + run; }));
  }

 private:
  std::string name_of(std::string_view part) const {
    return fmt::format("blk.{}.{}.{}", layer_, part, biases_ ? "bias" : "weight");
  }

  TensorMap& tensors_;
  size_t layer_;
  bool biases_;
};

void split_attention(const ModelSettings& settings, size_t layer, Projections projections) {
  const KeyHeads keys = settings.key_heads(layer);
  const size_t query_rows = settings.heads * keys.dim * (settings.gated_attention ? 2 : 1);
  const size_t key_rows = keys.count * keys.dim;
  if (const std::optional<Tensor> fused = projections.take("attn_qkv", query_rows + 2 * key_rows)) {
    projections.put("attn_q", row_range(*fused, 0, query_rows));
    projections.put("attn_k", row_range(*fused, query_rows, key_rows));
    projections.put("attn_v", row_range(*fused, query_rows + key_rows, key_rows));
  }
  for (const std::string_view part : {"attn_q", "attn_k", "attn_v"}) {
    const std::optional<Tensor> tensor = projections.take(part, part == "attn_q" ? query_rows : key_rows);
    if (!tensor) continue;
    if (part == "attn_q" && settings.gated_attention) {
      projections.put_alternating("attn_q", "attn_q_gate", *tensor, settings.head_dim);
    } else {
      projections.put(part, *tensor);
    }
  }
}

void split_experts(const ExpertSettings& experts, Projections weights) {
  const std::optional<Tensor> fused = weights.take("ffn_gate_up_exps", experts.count * 2 * experts.width);
  if (fused) weights.put_alternating("ffn_gate_exps", "ffn_up_exps", *fused, experts.width);
}

// Published files have them even for the layers that borrow another's.
void drop_keys_and_values(size_t layer, TensorMap& tensors) {
  for (const char* part : {"k.weight", "k.bias", "k_norm.weight", "v.weight", "v.bias"}) {
    tensors.erase(fmt::format("blk.{}.attn_{}", layer, part));
  }
}

}  // namespace

void split_fused_tensors(const ModelSettings& settings, TensorMap& tensors) {
  for (size_t layer = 0; layer < settings.layers; ++layer) {
    const Projections weights(tensors, layer, false);
    const Projections biases(tensors, layer, true);
    if (!settings.has_delta_net(layer)) {
      split_attention(settings, layer, weights);
      split_attention(settings, layer, biases);
    }
    if (layer >= settings.storing_layers()) drop_keys_and_values(layer, tensors);
    if (settings.has_experts(layer)) split_experts(settings.experts, weights);
  }
}

}  // namespace tovrin
