#include "backends/cpu/check/self_check.h"

#include <set>

#include "backends/cpu/check/comparison.h"

namespace tovrin::cpu {
namespace {

std::string describe(const Mismatch& mismatch) {
  return fmt::format("{} gave {} instead of {}", mismatch.kernel, mismatch.found, mismatch.expected);
}

}  // namespace

std::optional<std::string> find_wrong_kernel(const Kernels& kernels, const Graph& graph) {
  std::set<WeightFormat> formats;
  for (const Op& op : graph.ops) {
    if (op.kind() == OpKind::kEmbed) continue;  // its table is decoded, not multiplied
    for (const MatrixId matrix : op.matrices()) formats.insert(graph.matrices[matrix].format);
  }
  std::set<std::pair<WeightFormat, WeightFormat>> caches;
  for (const AttentionState& state : graph.states) caches.emplace(state.key_format, state.value_format);

  const PageBuffer memory(KernelComparison::kMemoryBytes);
  KernelComparison comparison(kernels, Effort::kQuick, memory.data());
  if (const auto mismatch = comparison.rows()) return describe(*mismatch);
  for (const WeightFormat format : formats) {
    if (const auto mismatch = comparison.products(format)) {
      return fmt::format("{} {}", format_info(format).name, describe(*mismatch));
    }
  }
  for (const auto& [keys, values] : caches) {
    if (const auto mismatch = comparison.attention(keys, values)) return describe(*mismatch);
  }
  if (!graph.recurrent_states.empty()) {
    if (const auto mismatch = comparison.delta_net()) return describe(*mismatch);
  }
  return std::nullopt;
}

}  // namespace tovrin::cpu
