#include "backends/backend.h"

#include "backends/cpu/backend.h"
#include "backends/cpu/kernel_table.h"
#include "backends/reference/backend.h"
#include "base/error.h"
#include "base/string_utils.h"

namespace tovrin {

std::unique_ptr<Backend> open_backend(const DeviceRequest& request) {
  const std::string device = to_lower(request.device);
  if (device == "auto" || device == "cpu") return cpu::open_backend(request, cpu::instruction_sets());
  if (device == "reference") return reference::open_backend();
  fail("there is no device \"{}\" in this build. Use --device auto, cpu or reference", request.device);
}

std::vector<std::string_view> instruction_set_names() {
  std::vector<std::string_view> names;
  for (const cpu::InstructionSet& set : cpu::instruction_sets()) names.push_back(set.name);
  return names;
}

}  // namespace tovrin
