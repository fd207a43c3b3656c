#include "plan/kernel_choice.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace tovrin {

KernelChoices choose_kernels(const Graph& graph, std::span<const Kernel> table, Features features,
                             const StepLimits& limits) {
  struct Case {
    OpKind op;
    std::optional<WeightFormat> format;
    size_t most_rows;

    auto operator<=>(const Case&) const = default;
  };
  std::set<Case> cases;
  for (const Op& op : graph.ops) {
    const size_t most_rows = limits.rows(graph.values[op.result()].rows);
    const std::vector<MatrixId> matrices = op.matrices();
    if (matrices.empty()) cases.insert({op.kind(), std::nullopt, most_rows});
    for (const MatrixId matrix : matrices) cases.insert({op.kind(), graph.matrices[matrix].format, most_rows});
  }

  std::set<const Kernel*> chosen;
  for (const Case& needed : cases) {
    for (size_t rows = 1; rows <= needed.most_rows; ++rows) {
      const auto kernel = std::ranges::find_if(table, [&](const Kernel& row) {
        return (row.needs & ~features) == 0 && row.handles(needed.op, needed.format, rows);
      });
      if (kernel == table.end()) {
        fail("this device has no {} kernel for {} rows{}", name_of(needed.op), rows,
             needed.format ? fmt::format(" of {}", format_info(*needed.format).name) : "");
      }
      chosen.insert(&*kernel);
    }
  }

  KernelChoices choices;
  for (const Kernel* kernel : chosen) choices.chosen.push_back(*kernel);
  return choices;
}

}  // namespace tovrin
