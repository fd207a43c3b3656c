// Turns what each device says of itself into a profile.
#include "backends/opencl/driver.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <sstream>

#include "backends/host_memory.h"
#include "backends/opencl/api.h"
#include "backends/opencl/source.h"
#include "base/hash.h"

namespace tovrin::opencl {
namespace {

constexpr uint32_t kLeastThreads = 64;
constexpr size_t kMostIntegratedThreads = 256;  // Phones promise 1024, but not to a kernel that needs many registers.

class Survey {
 public:
  explicit Survey(Hardware hardware) : hardware_(std::move(hardware)) {}

  std::optional<gpu::Adapter> adapter(const DriverOptions& options, uint64_t source_hash) {
    const std::vector<size_t> sides = list<size_t>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
    const size_t most = kind() == GpuKind::kIntegrated ? kMostIntegratedThreads : 1024;
    const size_t threads = sides.empty() ? 0 : std::min({get<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE), sides[0], most});
    const uint64_t buffer_bytes =
        std::min<uint64_t>(get<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), gpu::kMostBufferBytes) & ~uint64_t{255};
    Abilities device = abilities(buffer_bytes);
    if (device.version < 12 || threads < kLeastThreads || get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE ||
        get<cl_bool>(CL_DEVICE_AVAILABLE) == CL_FALSE || get<cl_bool>(CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE) {
      return std::nullopt;
    }
    if (options.edit_abilities) options.edit_abilities(device);
    const Dialect& dialect = hardware_.dialect = choose_dialect(device);

    // OpenCL does not say how much is free.
    const uint64_t memory_bytes = get<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE) / 8 * 7;
    const GpuProfile gpu{
        .kind = device.kind,
        .driver =
            fmt::format("{} {}, {}", ask_text(hardware_.api.clGetPlatformInfo, hardware_.platform, CL_PLATFORM_NAME),
                        text(CL_DRIVER_VERSION), text(CL_DEVICE_VERSION)),
        .subgroup = dialect.subgroup,
        .threads = static_cast<uint32_t>(std::bit_floor(threads)),
        .shared_bytes = static_cast<uint32_t>(std::min<cl_ulong>(get<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE), 64 << 10)),
        .groups = 65535,
        .buffer_bytes = buffer_bytes};
    return gpu::Adapter{
        .profile = {.backend = "opencl",
                    .name = text(CL_DEVICE_NAME),
                    .features = dialect.features,
                    .memory_bytes =
                        gpu.kind == GpuKind::kDiscrete ? memory_bytes : std::min(memory_bytes, host_memory_budget()),
                    .gpu = gpu},
        .version = fmt::format("{}, kernels {:x}", gpu.driver, source_hash),
        .narrowest_subgroup = dialect.narrowest_subgroup,
        .widest_subgroup = dialect.widest_subgroup,
        .open = [hardware = hardware_](const DeviceProfile& masked, std::span<const std::byte> pipelines) {
          return open_device(hardware, masked, pipelines);
        }};
  }

 private:
  template <typename Value>
  Value get(cl_device_info question) const {
    return ask<Value>(hardware_.api.clGetDeviceInfo, hardware_.device, question);
  }

  template <typename Element>
  std::vector<Element> list(cl_device_info question) const {
    return ask_list<Element>(hardware_.api.clGetDeviceInfo, hardware_.device, question);
  }

  std::string text(cl_device_info question) const {
    return ask_text(hardware_.api.clGetDeviceInfo, hardware_.device, question);
  }

  // The specification fixes the form: "OpenCL 1.2 ...".
  uint32_t version() const {
    const std::string name = text(CL_DEVICE_VERSION);
    const auto digit = [&](size_t at) { return static_cast<uint32_t>(name[at] - '0'); };
    return name.size() >= 10 && name.starts_with("OpenCL ") && digit(7) < 10 && digit(9) < 10 ? 10 * digit(7) + digit(9)
                                                                                              : 0;
  }

  GpuKind kind() const {
    const auto type = get<cl_device_type>(CL_DEVICE_TYPE);
    if ((type & CL_DEVICE_TYPE_CPU) != 0 || (type & CL_DEVICE_TYPE_GPU) == 0) return GpuKind::kSoftware;
    return get<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE ? GpuKind::kDiscrete : GpuKind::kIntegrated;
  }

  // Asks only through extensions that the device has.
  Abilities abilities(uint64_t buffer_bytes) const {
    std::istringstream names(text(CL_DEVICE_EXTENSIONS));
    Abilities device{kind(), version(), {std::istream_iterator<std::string>(names), {}}};
    device.has_large_images = get<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE &&
                              get<size_t>(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE) >= buffer_bytes / 16;
    if (device.extensions.contains("cl_khr_integer_dot_product")) {
      const auto speeds = get<cl_device_integer_dot_product_acceleration_properties_khr>(
          CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR);
      device.has_fast_khronos_dot = speeds.accumulating_saturating_signed_accelerated != CL_FALSE;
    }
    if (device.extensions.contains("cl_nv_device_attribute_query")) {
      device.nvidia_capability = 10 * get<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                                 get<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    }
    if (device.extensions.contains("cl_intel_required_subgroup_size")) {
      for (const size_t width : list<size_t>(CL_DEVICE_SUB_GROUP_SIZES_INTEL))
        device.pinnable_widths.push_back(static_cast<uint32_t>(width));
    }
    if (device.version >= 30)
      device.preferred_multiple = static_cast<uint32_t>(get<size_t>(CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE));
    return device;
  }

  Hardware hardware_;
};

// A platform whose hardware is absent has none.
std::vector<cl_device_id> devices_of(const Api& api, cl_platform_id platform) {
  cl_uint count = 0;
  if (api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl_device_id> devices(count);
  check(api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr), "list its devices");
  return devices;
}

std::vector<gpu::Adapter> find_adapters(const DriverOptions& options) {
  const Api api = load_api();
  uint64_t source_hash = 0;
  for (const SourceFile& file : source_files())
    source_hash = hash_bytes(std::as_bytes(std::span(file.text)), source_hash);
  std::vector<gpu::Adapter> adapters;
  for (cl_platform_id platform : api.platforms) {
    for (cl_device_id device : devices_of(api, platform)) {
      if (auto adapter = Survey({api, platform, device, {}, options.preamble}).adapter(options, source_hash))
        adapters.push_back(std::move(*adapter));
    }
  }
  return adapters;
}

}  // namespace

gpu::Driver driver(DriverOptions options) {
  return {"opencl", [options = std::move(options)] { return find_adapters(options); }};
}

}  // namespace tovrin::opencl
