#include "api/boundary.h"

namespace tovrin::api {
namespace {

void list_devices(void (*visit)(void*, const tovrin_device*), void* user) {
  if (visit == nullptr) fail("`visit` is null");
  const auto report = [&](const std::string& id, const DeviceProfile& profile) {
    constexpr std::array kGpuKinds{TOVRIN_DEVICE_SOFTWARE_GPU, TOVRIN_DEVICE_INTEGRATED_GPU,
                                   TOVRIN_DEVICE_DISCRETE_GPU};
    const tovrin_device_kind kind =
        profile.gpu ? kGpuKinds.at(static_cast<size_t>(profile.gpu->kind)) : TOVRIN_DEVICE_CPU;
    const tovrin_device device{sizeof device, id.c_str(), profile.name.c_str(), kind, profile.memory_bytes};
    visit(user, &device);
  };
  report("cpu", open_backend({"cpu"})->profile());
  for (const std::string& driver : gpu_driver_names()) {
    std::vector<std::unique_ptr<Backend>> gpus;
    try {
      gpus = open_gpus({driver});
    } catch (const DeviceError&) {
      continue;  // This machine has no such driver.
    }
    for (size_t i = 0; i < gpus.size(); ++i) report(fmt::format("{}:{}", driver, i), gpus[i]->profile());
  }
}

}  // namespace
}  // namespace tovrin::api

tovrin_status tovrin_list_devices(void (*visit)(void* user, const tovrin_device* device), void* user) {
  return tovrin::api::guarded([&] { tovrin::api::list_devices(visit, user); });
}
