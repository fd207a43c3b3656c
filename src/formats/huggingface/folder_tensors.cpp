#include "formats/huggingface/folder_tensors.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "formats/fused_tensors.h"
#include "formats/huggingface/tensor_names.h"
#include "formats/model_limits.h"
#include "formats/tensor_views.h"

namespace tovrin {
namespace {

constexpr std::string_view kEmbedding = "token_embd.weight";
constexpr std::string_view kHead = "output.weight";

// Some families store a norm's gain less one, and a delta net's rate of decay as a logarithm. The results are F32,
// since 1 + w would lose most of w's bits in a 16-bit format.
Tensor ready_to_use(const Tensor& stored, std::string_view architecture) {
  const bool centres_gains = architecture == "gemma3" || architecture.starts_with("qwen35");
  if (centres_gains && stored.name.ends_with("norm.weight") && !stored.name.ends_with("ssm_norm.weight")) {
    return transformed(stored, [](float weight) { return 1 + weight; });
  }
  if (stored.name.ends_with(".ssm_a")) return transformed(stored, [](float weight) { return -std::exp(weight); });
  return stored;
}

Tensor open_entry(const SafetensorsFile& file, const SafetensorsFile::Entry& entry, std::string_view name) {
  const bool may_have_depth = name.ends_with("_exps.weight") || name.ends_with("conv1d.weight");
  return file.tensor(entry, may_have_depth ? 3 : 2);
}

// `part` is gate, up or down.
void stack_experts(const ModelSettings& settings, size_t layer, std::string_view part, TensorMap& tensors) {
  const std::string name = fmt::format("blk.{}.ffn_{}_exps.weight", layer, part);
  if (tensors.contains(name)) return;
  const size_t rows = part == "down" ? settings.width : settings.experts.width;
  const size_t columns = part == "down" ? settings.experts.width : settings.width;

  std::vector<Tensor> experts;
  for (size_t index = 0; index < settings.experts.count; ++index) {
    const auto stored_name = [&] { return fmt::format("layers.{}.mlp.experts.{}.{}_proj.weight", layer, index, part); };
    auto node = tensors.extract(fmt::format("blk.{}.ffn_{}.{}.weight", layer, part, index));
    if (!node) {
      fail("tensor {} is missing, and config.json gives that layer {} experts. Download the whole model again",
           stored_name(), settings.experts.count);
    }
    const Tensor& expert = experts.emplace_back(std::move(node.mapped()));
    if (expert.rows != rows || expert.columns != columns) {
      fail("tensor {} is {} x {}, but the model's settings call for {} x {}. Download the model again", stored_name(),
           expert.rows, expert.columns, rows, columns);
    }
    if (expert.format != experts.front().format) {
      fail("tensor {} is {}, but the layer's first expert is {}. Save the model in one type", stored_name(),
           format_info(expert.format).name, format_info(experts.front().format).name);
    }
  }
  tensors.emplace(name, stacked(name, std::move(experts)));
}

// transformers keeps the value heads that share a key head together. Ours take turns. A tensor that is missing or has
// another shape is left for the graph's builder to report.
void deal_value_heads(const DeltaNetSettings& net, size_t layer, TensorMap& tensors) {
  const auto stored_head = [net](size_t head) {
    return head % net.key_heads * (net.value_heads / net.key_heads) + head / net.key_heads;
  };
  const auto find = [&](std::string_view part) {
    const auto found = tensors.find(fmt::format("blk.{}.{}", layer, part));
    return found == tensors.end() ? nullptr : &found->second;
  };
  const auto deal_rows = [&](std::string_view part, size_t first, size_t head_rows) {
    Tensor* tensor = find(part);
    if (tensor == nullptr || tensor->rows != first + net.value_heads * head_rows) return;
    *tensor = gather_rows(*tensor, tensor->rows, [=](size_t row) {
      return row < first ? row : first + stored_head((row - first) / head_rows) * head_rows + (row - first) % head_rows;
    });
  };
  const auto deal_columns = [&](std::string_view part, size_t head_columns) {
    Tensor* tensor = find(part);
    if (tensor == nullptr || tensor->columns != net.value_heads * head_columns) return;
    *tensor = permute_columns(*tensor, head_columns, stored_head);
  };

  const size_t queries_and_keys = 2 * net.key_heads * net.key_dim;
  deal_rows("attn_qkv.weight", queries_and_keys, net.value_dim);
  deal_rows("ssm_conv1d.weight", queries_and_keys, net.value_dim);
  deal_rows("attn_gate.weight", 0, net.value_dim);
  deal_rows("ssm_alpha.weight", 0, 1);
  deal_rows("ssm_beta.weight", 0, 1);
  deal_columns("ssm_a", 1);
  deal_columns("ssm_dt.bias", 1);
  deal_columns("ssm_out.weight", net.value_dim);
}

// Judges by a sample of rows, since opening must not read whole matrices. Training changes every row of a head.
bool looks_the_same(const Tensor& a, const Tensor& b) {
  constexpr size_t kSamples = 16;
  if (a.rows != b.rows || a.columns != b.columns) return false;
  for (size_t sample = 0; sample < kSamples; ++sample) {
    const size_t row = (a.rows - 1) * sample / (kSamples - 1);
    if (read_floats(row_range(a, row, 1)) != read_floats(row_range(b, row, 1))) return false;
  }
  return true;
}

// A tied matrix may be saved under either name or both. As in transformers, two that differ are not tied after all.
void tie_head(TensorMap& tensors) {
  const auto head = tensors.find(kHead);
  if (head == tensors.end()) return;
  const auto [embedding, was_missing] = tensors.emplace(kEmbedding, head->second);
  embedding->second.name = kEmbedding;
  if (was_missing || looks_the_same(embedding->second, head->second)) tensors.erase(head);
}

}  // namespace

void add_saved_tensor(std::string_view saved_name, const ModelSettings& settings, TensorMap& tensors,
                      const std::function<Tensor(std::string_view name)>& open) {
  const std::optional<std::string> name = gguf_tensor_name(saved_name, settings.architecture);
  if (!name) return;
  Tensor tensor = open(*name);
  tensor.name = *name;
  if (!tensors.emplace(*name, ready_to_use(tensor, settings.architecture)).second) {
    fail("tensor {} occurs twice in the model. Download it again", saved_name);
  }
  if (tensors.size() > kMaxTensors) fail("the model has more than {} tensors", kMaxTensors);
}

void add_folder_tensors(const SafetensorsFile& file, const ModelSettings& settings, TensorMap& tensors) {
  for (const SafetensorsFile::Entry& entry : file.entries()) {
    add_saved_tensor(entry.name, settings, tensors,
                     [&](std::string_view name) { return open_entry(file, entry, name); });
  }
}

bool has_prediction_block(const SafetensorsFile& file) {
  return std::ranges::any_of(file.entries(),
                             [](const auto& entry) { return prediction_tensor_name(entry.name).has_value(); });
}

void add_prediction_tensors(const SafetensorsFile& file, const ModelSettings& settings, TensorMap& tensors) {
  for (const SafetensorsFile::Entry& entry : file.entries()) {
    const std::optional<std::string> name = prediction_tensor_name(entry.name);
    if (!name) continue;
    Tensor tensor = open_entry(file, entry, *name);
    tensor.name = *name;
    tensors.emplace(*name, ready_to_use(tensor, settings.architecture));
  }
}

void settle_head(bool is_tied, TensorMap& tensors) {
  if (is_tied) return tie_head(tensors);
  if (tensors.contains(kHead)) return;
  fail(
      "lm_head.weight is missing, and config.json does not tie it to the embedding. Choose a model that generates "
      "text");
}

void arrange_folder_tensors(const ModelSettings& settings, TensorMap& tensors) {
  split_fused_tensors(settings, tensors);
  for (size_t layer = 0; layer < settings.layers; ++layer) {
    if (settings.has_delta_net(layer)) deal_value_heads(settings.delta_net, layer, tensors);
    if (!settings.has_experts(layer)) continue;
    for (const std::string_view part : {"gate", "up", "down"}) stack_experts(settings, layer, part, tensors);
  }
}

}  // namespace tovrin
