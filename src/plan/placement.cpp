#include "plan/placement.h"

#include <algorithm>
#include <set>

namespace tovrin {
namespace {

bool has_kernels(const Graph& graph, const Op& op, std::span<const Kernel> kernels) {
  const auto has_kernel = [&](std::optional<WeightFormat> format) {
    return std::ranges::any_of(kernels, [&](const Kernel& row) { return row.handles(op.kind(), format, SIZE_MAX); });
  };
  const std::vector<MatrixId> matrices = op.matrices();
  if (matrices.empty()) return has_kernel(std::nullopt);
  return std::ranges::all_of(matrices, [&](MatrixId id) { return has_kernel(graph.matrices[id].format); });
}

std::optional<StateId> state_of(const Op& op) {
  if (const auto* store = std::get_if<ops::RopeStore>(&op.action)) return store->state;
  if (const auto* attention = std::get_if<ops::Attention>(&op.action)) return attention->state;
  return std::nullopt;
}

}  // namespace

std::vector<Placement> list_placements(const Graph& graph, const Backend& gpu, std::span<const Kernel> kernels,
                                       size_t layers) {
  size_t layer_count = 0;
  std::set<MatrixId> multiplied;
  const auto is_impossible = [&](const Op& op) { return !gpu.can_run(graph, op) || !has_kernels(graph, op, kernels); };
  for (const Op& op : graph.ops) {
    if (op.layer) layer_count = std::max(layer_count, *op.layer + 1);
    for (const MatrixId matrix : op.matrices()) {
      if (op.kind() != OpKind::kEmbed) multiplied.insert(matrix);
    }
  }

  std::vector<Placement> placements;
  Placement placement(graph.ops.size());
  const auto give_up = [&](const auto& is_given_up) {
    std::set<std::optional<StateId>> host_states;  // the ops that share a cache stay together
    for (size_t i = 0; i < graph.ops.size(); ++i) {
      placement[i] = placement[i] || is_given_up(graph.ops[i]);
      if (placement[i] && state_of(graph.ops[i])) host_states.insert(state_of(graph.ops[i]));
    }
    for (size_t i = 0; i < graph.ops.size(); ++i)
      placement[i] = placement[i] || host_states.contains(state_of(graph.ops[i]));
    const bool keeps_any = std::ranges::count(placement, false) > 0;
    if (keeps_any && (placements.empty() || placement != placements.back())) placements.push_back(placement);
  };
  const auto is_before = [](const Op& op, size_t layer) {
    return op.layer ? *op.layer < layer : layer > 0 && op.kind() == OpKind::kEmbed;
  };

  const size_t first_layer = layer_count - std::min(layers, layer_count);
  give_up([&](const Op& op) { return is_impossible(op) || is_before(op, first_layer); });
  give_up([&](const Op& op) { return op.kind() == OpKind::kEmbed && !multiplied.contains(op.matrices()[0]); });
  for (size_t layer = 1; layer <= layer_count; ++layer) {
    give_up([&](const Op& op) { return op.kind() == OpKind::kExperts && is_before(op, layer); });
  }
  for (size_t layer = 1; layer < layer_count; ++layer) give_up([&](const Op& op) { return is_before(op, layer); });
  return placements;
}

}  // namespace tovrin
