#include "backends/kernel.h"

#include <algorithm>

#include "base/error.h"

namespace tovrin {

const Kernel& KernelChoices::find(OpKind op, std::optional<WeightFormat> format, size_t rows) const {
  const auto kernel = std::ranges::find_if(chosen, [&](const Kernel& row) { return row.handles(op, format, rows); });
  TOVRIN_ASSERT(kernel != chosen.end());
  return *kernel;
}

std::vector<std::string_view> KernelChoices::names() const {
  std::vector<std::string_view> names;
  names.reserve(chosen.size());
  for (const Kernel& kernel : chosen) names.emplace_back(kernel.name);
  return names;
}

}  // namespace tovrin
