#include "backends/kernel.h"

namespace tovrin {

std::vector<std::string_view> KernelChoices::names() const {
  std::vector<std::string_view> names;
  names.reserve(chosen.size());
  for (const Kernel& kernel : chosen) names.emplace_back(kernel.name);
  return names;
}

}  // namespace tovrin
