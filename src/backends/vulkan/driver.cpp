// Loads the driver and turns what it says of each device into a profile.
#include "backends/vulkan/driver.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "backends/host_memory.h"
#include "backends/vulkan/api.h"
#include "backends/vulkan/modules.h"
#include "base/environment.h"
#include "base/hash.h"
#include "base/os.h"

namespace tovrin::vulkan {
namespace {

constexpr uint64_t kDriverReserveBytes = uint64_t{256} << 20;  // for pipelines, commands and the desktop's drift

PFN_vkGetInstanceProcAddr load_library() {
  std::string name = first_variable({"TOVRIN_VULKAN_LIBRARY"});
#if defined(__APPLE__)
  if (name.empty()) name = "libvulkan.1.dylib";
#elif defined(_WIN32)
  if (name.empty()) name = "vulkan-1.dll";
#elif defined(__ANDROID__)
  if (name.empty()) name = "libvulkan.so";
#else
  if (name.empty()) name = "libvulkan.so.1";
#endif
  void* const library = os::open_library(name);
  void* const entry = library != nullptr ? os::find_symbol(library, "vkGetInstanceProcAddr") : nullptr;
  if (entry == nullptr)
    throw DeviceError(fmt::format("there is no Vulkan loader ({}). Install your GPU's driver", os::library_problem()));
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
}

uint32_t instance_version(const vk::raii::Context& context) {
  if (context.getDispatcher()->vkEnumerateInstanceVersion == nullptr) {
    throw DeviceError("the Vulkan loader has only version 1.0. Update your GPU's driver");
  }
  return std::min(context.enumerateInstanceVersion(), VK_API_VERSION_1_3);
}

std::set<std::string> names_of(const std::vector<vk::ExtensionProperties>& extensions) {
  std::set<std::string> names;
  for (const vk::ExtensionProperties& extension : extensions) names.insert(extension.extensionName.data());
  return names;
}

vk::raii::Instance create_instance(const vk::raii::Context& context, uint32_t version, bool validates) {
  const vk::ApplicationInfo application{.pEngineName = "Tovrin", .apiVersion = version};
  const char* const layer = "VK_LAYER_KHRONOS_validation";
  const char* const extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  try {
    return {context, vk::InstanceCreateInfo{.pApplicationInfo = &application,
                                            .enabledLayerCount = validates ? 1U : 0U,
                                            .ppEnabledLayerNames = &layer,
                                            .enabledExtensionCount = validates ? 1U : 0U,
                                            .ppEnabledExtensionNames = &extension}};
  } catch (const vk::IncompatibleDriverError&) {
    throw DeviceError("the Vulkan loader found no driver. Install your GPU's");
  }
}

// The parameters' types differ between versions of Vulkan-Hpp.
constexpr auto kStopAtComplaint = [](auto /*severity*/, auto /*types*/, const auto* data, void* /*user*/) -> VkBool32 {
  std::fprintf(stderr, "Vulkan validation: %s\n", data->pMessage);
  std::abort();
};

template <typename Properties>
Properties properties_of(const vk::raii::PhysicalDevice& device) {
  return device.getProperties2<vk::PhysicalDeviceProperties2, Properties>().template get<Properties>();
}

template <typename Abilities>
Abilities features_of(const vk::raii::PhysicalDevice& device) {
  return device.getFeatures2<vk::PhysicalDeviceFeatures2, Abilities>().template get<Abilities>();
}

GpuKind kind_of(vk::PhysicalDeviceType type) {
  if (type == vk::PhysicalDeviceType::eCpu) return GpuKind::kSoftware;
  return type == vk::PhysicalDeviceType::eDiscreteGpu ? GpuKind::kDiscrete : GpuKind::kIntegrated;
}

// Asks one device about itself, and only through extensions that it has.
class Survey {
 public:
  Survey(std::shared_ptr<const Instance> instance, vk::raii::PhysicalDevice device)
      : hardware_{std::move(instance), std::move(device)},
        device_(hardware_.handle),
        properties_(device_.getProperties()),
        extensions_(names_of(device_.enumerateDeviceExtensionProperties())) {}

  std::optional<gpu::Adapter> adapter(uint64_t shader_hash) {
    if (properties_.apiVersion < VK_API_VERSION_1_1 || !find_queue()) return std::nullopt;
    const vk::PhysicalDeviceLimits& limits = properties_.limits;
    const uint64_t allocation_bytes =
        properties_of<vk::PhysicalDeviceMaintenance3Properties>(device_).maxMemoryAllocationSize;
    DeviceProfile& profile = adapter_.profile;
    profile = {.backend = "vulkan", .name = properties_.deviceName.data()};
    profile.gpu = {
        .kind = kind_of(properties_.deviceType),
        .driver = driver_name(),
        .threads = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
        .shared_bytes = limits.maxComputeSharedMemorySize,
        .groups = std::ranges::min(limits.maxComputeWorkGroupCount),
        .buffer_bytes = std::min({uint64_t{limits.maxStorageBufferRange}, allocation_bytes, gpu::kMostBufferBytes}) &
                        ~uint64_t{255}};
    profile.memory_bytes = free_bytes(profile.gpu->kind);
    if (find_subgroups(*profile.gpu)) {
      profile.features = kSubgroups | (has_integer_dot(profile.gpu->kind) ? kIntegerDot : 0) |
                         (find_matrices(*profile.gpu) ? kMatrices : 0);
    }
    profile.gpu->threads = std::bit_floor(profile.gpu->threads);
    use("VK_KHR_portability_subset");
    hardware_.keeps_statistics =
        hardware_.instance->options.keeps_statistics && use(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);

    adapter_.version = fmt::format(
        "{} {:x} {:x}, shaders {:x}", profile.gpu->driver, properties_.driverVersion,
        hash_bytes(std::as_bytes(std::span(properties_.pipelineCacheUUID.data(), VK_UUID_SIZE))), shader_hash);
    adapter_.open = [hardware = hardware_](const DeviceProfile& masked, std::span<const std::byte> pipelines) {
      return open_device(hardware, masked, pipelines);
    };
    return adapter_;
  }

 private:
  bool has(const char* extension) const { return extensions_.contains(extension); }

  bool use(const char* extension) {
    if (has(extension)) hardware_.extensions.push_back(extension);
    return has(extension);
  }

  // A queue without graphics leaves the desktop responsive.
  bool find_queue() {
    const std::vector<vk::QueueFamilyProperties> families = device_.getQueueFamilyProperties();
    const auto merit = [](const vk::QueueFamilyProperties& family) {
      return !(family.queueFlags & vk::QueueFlagBits::eCompute) ? 0
             : family.queueFlags & vk::QueueFlagBits::eGraphics ? 1
                                                                : 2;
    };
    const auto best = std::ranges::max_element(families, {}, merit);
    if (best == families.end() || merit(*best) == 0) return false;
    hardware_.queue_family = static_cast<uint32_t>(best - families.begin());
    hardware_.timestamp_bits = best->timestampValidBits;
    return true;
  }

  std::string driver_name() const {
    const std::string api = fmt::format("Vulkan {}.{}", VK_API_VERSION_MAJOR(properties_.apiVersion),
                                        VK_API_VERSION_MINOR(properties_.apiVersion));
    if (!has(VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME))
      return fmt::format("driver {:#x}, {}", properties_.driverVersion, api);
    const auto driver = properties_of<vk::PhysicalDeviceDriverProperties>(device_);
    const std::string_view details = driver.driverInfo.data();
    return fmt::format("{} {}, {}", driver.driverName.data(), details.substr(0, details.find('\n')), api);
  }

  uint64_t free_bytes(GpuKind kind) const {
    vk::PhysicalDeviceMemoryBudgetPropertiesEXT budget;
    const bool has_budget = has(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
    if (has_budget)
      budget =
          device_.getMemoryProperties2<vk::PhysicalDeviceMemoryProperties2, decltype(budget)>().get<decltype(budget)>();
    const vk::PhysicalDeviceMemoryProperties memory = device_.getMemoryProperties();
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < memory.memoryHeapCount; ++i) {
      if (!(memory.memoryHeaps[i].flags & vk::MemoryHeapFlagBits::eDeviceLocal)) continue;
      bytes = std::max(bytes, has_budget ? budget.heapBudget[i] - std::min(budget.heapBudget[i], budget.heapUsage[i])
                                         : memory.memoryHeaps[i].size / 8 * 7);
    }
    bytes -= std::min(bytes / 8, kDriverReserveBytes);
    return kind == GpuKind::kDiscrete ? bytes : std::min(bytes, host_memory_budget());
  }

  bool find_subgroups(GpuProfile& gpu) {
    using enum vk::SubgroupFeatureFlagBits;
    const auto subgroups = properties_of<vk::PhysicalDeviceSubgroupProperties>(device_);
    const vk::SubgroupFeatureFlags needed = eBasic | eArithmetic | eShuffle;
    if (!(subgroups.supportedStages & vk::ShaderStageFlagBits::eCompute) ||
        (subgroups.supportedOperations & needed) != needed)
      return false;
    gpu.subgroup = subgroups.subgroupSize;
    if (!has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) return true;

    const auto range = properties_of<vk::PhysicalDeviceSubgroupSizeControlProperties>(device_);
    const auto control = features_of<vk::PhysicalDeviceSubgroupSizeControlFeatures>(device_);
    gpu.subgroup = range.minSubgroupSize;
    if (control.subgroupSizeControl == VK_FALSE || control.computeFullSubgroups == VK_FALSE ||
        !(range.requiredSubgroupSizeStages & vk::ShaderStageFlagBits::eCompute)) {
      return true;
    }
    hardware_.pins_subgroups = use(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
    adapter_.narrowest_subgroup = range.minSubgroupSize;
    adapter_.widest_subgroup = range.maxSubgroupSize;
    gpu.subgroup = std::clamp(32U, range.minSubgroupSize, range.maxSubgroupSize);
    gpu.threads = static_cast<uint32_t>(
        std::min<uint64_t>(gpu.threads, uint64_t{range.maxComputeWorkgroupSubgroups} * range.minSubgroupSize));
    return true;
  }

  // Many drivers offer it and emulate it, more slowly than the plain kernels. A software device stands in for others.
  bool has_integer_dot(GpuKind kind) const {
    return has(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME) &&
           features_of<vk::PhysicalDeviceShaderIntegerDotProductFeatures>(device_).shaderIntegerDotProduct == VK_TRUE &&
           (kind == GpuKind::kSoftware || properties_of<vk::PhysicalDeviceShaderIntegerDotProductProperties>(device_)
                                                  .integerDotProduct4x8BitPackedSignedAccelerated == VK_TRUE);
  }

  // The shader maps a team to a subgroup, so the width must be certain.
  bool find_matrices([[maybe_unused]] GpuProfile& gpu) const {
#ifdef VK_KHR_cooperative_matrix
    const bool is_compiled = std::ranges::count(modules(), gpu::Tier::kMatrix, &Module::tier) > 0;
    if (!is_compiled || !hardware_.pins_subgroups || !has(kMatrixExtension) ||
        std::min(properties_.apiVersion, hardware_.instance->version) < VK_API_VERSION_1_3 ||
        features_of<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR>(device_).cooperativeMatrix == VK_FALSE ||
        features_of<vk::PhysicalDeviceShaderFloat16Int8Features>(device_).shaderFloat16 == VK_FALSE) {
      return false;
    }
    // Lavapipe gives each lane one line of an 8 x 8 matrix, and with more lanes than lines it strays outside memory.
    if (gpu.kind == GpuKind::kSoftware && gpu.subgroup > 8) return false;
    using enum vk::ComponentTypeKHR;
    for (const vk::CooperativeMatrixPropertiesKHR& offer : device_.getCooperativeMatrixPropertiesKHR()) {
      const std::array shape{offer.MSize, offer.NSize, offer.KSize};
      if (offer.AType == eFloat16 && offer.BType == eFloat16 && offer.CType == eFloat32 &&
          offer.ResultType == eFloat32 && offer.scope == vk::ScopeKHR::eSubgroup &&
          std::ranges::all_of(shape, [](uint32_t side) { return side == 8 || side == 16; })) {
        gpu.matrix_shape = std::max(gpu.matrix_shape, shape);
      }
    }
#endif
    return gpu.matrix_shape[0] > 0;
  }

  Hardware hardware_;
  const vk::raii::PhysicalDevice& device_;
  vk::PhysicalDeviceProperties properties_;
  std::set<std::string> extensions_;
  gpu::Adapter adapter_;
};

std::vector<gpu::Adapter> find_adapters(DriverOptions options) {
  const auto instance = std::make_shared<const Instance>(options);
  uint64_t shader_hash = 0;
  for (const Module& module : modules()) shader_hash = hash_bytes(std::as_bytes(module.words), shader_hash);
  std::vector<gpu::Adapter> adapters;
  for (vk::raii::PhysicalDevice& device : instance->handle.enumeratePhysicalDevices()) {
    if (auto adapter = Survey(instance, std::move(device)).adapter(shader_hash))
      adapters.push_back(std::move(*adapter));
  }
  return adapters;
}

}  // namespace

Instance::Instance(DriverOptions driver_options)
    : options(driver_options),
      validates(!first_variable({"TOVRIN_VULKAN_VALIDATE"}).empty()),
      context(load_library()),
      version(instance_version(context)),
      handle(create_instance(context, version, validates)) {
  if (!validates) return;
  messenger =
      handle.createDebugUtilsMessengerEXT({.messageSeverity = vk::DebugUtilsMessageSeverityFlagBitsEXT::eWarning |
                                                              vk::DebugUtilsMessageSeverityFlagBitsEXT::eError,
                                           .messageType = vk::DebugUtilsMessageTypeFlagBitsEXT::eValidation,
                                           .pfnUserCallback = kStopAtComplaint});
}

gpu::Driver driver(DriverOptions options) {
  return {"vulkan", [options] { return guarded("list its devices", [&] { return find_adapters(options); }); }};
}

}  // namespace tovrin::vulkan
