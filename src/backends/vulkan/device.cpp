// An open device: its buffers, pipelines and one queue.
#include <algorithm>
#include <chrono>

#include "backends/vulkan/api.h"
#include "backends/vulkan/modules.h"
#include "base/arithmetic.h"
#include "base/string_utils.h"

namespace tovrin::vulkan {
namespace {

using Stage = vk::PipelineStageFlagBits;
using Access = vk::AccessFlagBits;
using MemoryFlag = vk::MemoryPropertyFlagBits;

constexpr uint32_t kBindings = 3;  // the table, the work buffer and a launch's data
constexpr auto kCompute = vk::ShaderStageFlagBits::eCompute;
constexpr auto kStorage = vk::DescriptorType::eStorageBuffer;

// Waking from a blocked wait takes a twentieth of a fast GPU's step. Other devices share their power with the CPU.
constexpr std::chrono::milliseconds kLongestPoll{20};

vk::raii::Device create_device(const Hardware& hardware, Features features) {
  std::vector<const char*> extensions = hardware.extensions;
  void* chain = nullptr;
  const auto enable = [&](auto& structure) { structure.pNext = std::exchange(chain, &structure); };

  vk::PhysicalDeviceSubgroupSizeControlFeatures control{.subgroupSizeControl = VK_TRUE,
                                                        .computeFullSubgroups = VK_TRUE};
  vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics{.pipelineExecutableInfo = VK_TRUE};
  vk::PhysicalDeviceShaderIntegerDotProductFeatures dot{.shaderIntegerDotProduct = VK_TRUE};
  if (hardware.pins_subgroups) enable(control);
  if (hardware.keeps_statistics) enable(statistics);
  if ((features & kIntegerDot) != 0) {
    extensions.push_back(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
    enable(dot);
  }
#ifdef VK_KHR_cooperative_matrix
  vk::PhysicalDeviceCooperativeMatrixFeaturesKHR matrices{.cooperativeMatrix = VK_TRUE};
  vk::PhysicalDeviceShaderFloat16Int8Features halves{.shaderFloat16 = VK_TRUE};
  // Every device of version 1.3 has the next two.
  vk::PhysicalDeviceVulkanMemoryModelFeatures memory_model{.vulkanMemoryModel = VK_TRUE,
                                                           .vulkanMemoryModelDeviceScope = VK_TRUE};
  vk::PhysicalDeviceMaintenance4Features local_size_id{.maintenance4 = VK_TRUE};
  if ((features & kMatrices) != 0) {
    extensions.push_back(kMatrixExtension);
    enable(matrices);
    enable(halves);
    enable(memory_model);
    enable(local_size_id);
  }
#endif

  const float priority = 1;
  const vk::DeviceQueueCreateInfo queue{
      .queueFamilyIndex = hardware.queue_family, .queueCount = 1, .pQueuePriorities = &priority};
  return hardware.handle.createDevice({.pNext = chain,
                                       .queueCreateInfoCount = 1,
                                       .pQueueCreateInfos = &queue,
                                       .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                       .ppEnabledExtensionNames = extensions.data()});
}

vk::raii::DescriptorSetLayout create_set_layout(const vk::raii::Device& device) {
  std::array<vk::DescriptorSetLayoutBinding, kBindings> bindings;
  for (uint32_t i = 0; i < kBindings; ++i) bindings[i] = {i, kStorage, 1, kCompute};
  return device.createDescriptorSetLayout({.bindingCount = kBindings, .pBindings = bindings.data()});
}

vk::raii::PipelineLayout create_pipeline_layout(const vk::raii::Device& device, vk::DescriptorSetLayout set) {
  const vk::PushConstantRange arguments{kCompute, 0, sizeof(gpu::Arguments)};
  return device.createPipelineLayout(
      {.setLayoutCount = 1, .pSetLayouts = &set, .pushConstantRangeCount = 1, .pPushConstantRanges = &arguments});
}

// Anything wider than compute to compute makes some GPUs flush caches, so it is kept from between launches.
void add_barrier(const vk::raii::CommandBuffer& commands, vk::PipelineStageFlags from, vk::PipelineStageFlags to) {
  const auto accesses = [](vk::PipelineStageFlags stages, vk::AccessFlags shader, vk::AccessFlags transfer,
                           vk::AccessFlags host) {
    const vk::AccessFlags none;
    return (stages & Stage::eComputeShader ? shader : none) | (stages & Stage::eTransfer ? transfer : none) |
           (stages & Stage::eHost ? host : none);
  };
  const vk::MemoryBarrier barrier{
      .srcAccessMask = accesses(from, Access::eShaderWrite, Access::eTransferWrite, {}),
      .dstAccessMask = accesses(to, Access::eShaderRead | Access::eShaderWrite,
                                Access::eTransferRead | Access::eTransferWrite, Access::eHostRead)};
  commands.pipelineBarrier(from, to, {}, barrier, {}, {});
}

class VulkanDevice;

struct VulkanBuffer final : gpu::Buffer {
  std::byte* mapped() const override { return address; }

  std::shared_ptr<VulkanDevice> owner;
  vk::raii::DeviceMemory memory = nullptr;
  vk::raii::Buffer handle = nullptr;
  std::byte* address = nullptr;
};

struct VulkanPipeline final : gpu::Pipeline {
  std::map<std::string, uint64_t> statistics() const override { return figures; }

  std::shared_ptr<VulkanDevice> owner;
  vk::raii::Pipeline handle = nullptr;
  std::map<std::string, uint64_t> figures;
};

struct VulkanCommands final : gpu::Commands {
  VulkanCommands() = default;
  VulkanCommands(const VulkanCommands&) = delete;
  VulkanCommands& operator=(const VulkanCommands&) = delete;
  ~VulkanCommands() override;

  std::vector<double> times() const override;

  std::shared_ptr<VulkanDevice> owner;
  vk::raii::DescriptorPool sets = nullptr;
  vk::raii::QueryPool clock = nullptr;
  uint32_t timed_launches = 0;
  vk::raii::CommandBuffer handle = nullptr;
  std::optional<uint64_t> round;  // of the device, when these were last submitted
};

vk::Buffer handle_of(const gpu::Buffer& buffer) { return *static_cast<const VulkanBuffer&>(buffer).handle; }

class VulkanDevice final : public gpu::Device, public std::enable_shared_from_this<VulkanDevice> {
 public:
  VulkanDevice(const Hardware& hardware, const DeviceProfile& profile, std::span<const std::byte> pipelines)
      : hardware_(hardware),
        gpu_(*profile.gpu),
        device_(create_device(hardware, profile.features)),
        queue_(device_.getQueue(hardware.queue_family, 0)),
        command_pool_(device_.createCommandPool({.queueFamilyIndex = hardware.queue_family})),
        set_layout_(create_set_layout(device_)),
        layout_(create_pipeline_layout(device_, *set_layout_)),
        cache_(device_.createPipelineCache({.initialDataSize = pipelines.size(), .pInitialData = pipelines.data()})) {}

  std::unique_ptr<gpu::Buffer> allocate(uint64_t bytes, gpu::Memory memory) override {
    return guarded("allocate " + format_bytes(bytes),
                   [&] { return create_buffer(round_up(std::max<uint64_t>(bytes, 1), 16), memory); });
  }

  std::unique_ptr<gpu::Pipeline> compile(const gpu::Program& program) override {
    return guarded(fmt::format("compile {}", program.shader), [&] { return create_pipeline(program); });
  }

  std::unique_ptr<gpu::Commands> record(const gpu::Buffer& table, const gpu::Buffer& work,
                                        std::span<const gpu::Launch> launches) override {
    return guarded("record commands", [&] { return create_commands(table, work, launches); });
  }

  void submit(gpu::Commands& commands) override {
    auto& own = static_cast<VulkanCommands&>(commands);
    if (is_running(own)) wait();
    guarded("start work", [&] { enqueue(*own.handle); });
    own.round = round_;
  }

  // After an error, nothing is running any more.
  void wait() override {
    const size_t count = std::exchange(fences_in_use_, 0);
    ++round_;
    guarded("finish its work", [&] {
      const auto end = std::chrono::steady_clock::now() + kLongestPoll;
      for (size_t i = 0; i < count; ++i) {
        const uint64_t poll = gpu_.kind == GpuKind::kDiscrete ? 0 : UINT64_MAX;
        while (
            device_.waitForFences(*fences_[i], VK_TRUE, std::chrono::steady_clock::now() < end ? poll : UINT64_MAX) ==
            vk::Result::eTimeout) {
        }
        device_.resetFences(*fences_[i]);
      }
    });
  }

  void copy(const gpu::Buffer& from, const gpu::Buffer& to, uint64_t to_offset, uint64_t bytes) override {
    copy_part(from, to, {0, to_offset, bytes});
  }

  void fetch(const gpu::Buffer& from, uint64_t from_offset, const gpu::Buffer& to, uint64_t bytes) override {
    copy_part(from, to, {from_offset, 0, bytes});
  }

  std::vector<std::byte> compiled_pipelines() const override {
    const std::vector<uint8_t> data = guarded("save its pipelines", [&] { return cache_.getData(); });
    const std::span<const std::byte> bytes = std::as_bytes(std::span(data));
    return {bytes.begin(), bytes.end()};
  }

  bool is_running(const VulkanCommands& commands) const { return commands.round == round_; }

  double nanoseconds_between(uint64_t start, uint64_t end) const {
    const uint64_t ticks = (end - start) & (UINT64_MAX >> (64 - hardware_.timestamp_bits));
    return static_cast<double>(ticks) * tick_nanoseconds_;
  }

 private:
  // Types are listed best first. The processor reads what is on the host, so there its cache matters most.
  uint32_t memory_type(uint32_t allowed, gpu::Memory memory) const {
    const vk::PhysicalDeviceMemoryProperties types = hardware_.handle.getMemoryProperties();
    const vk::MemoryPropertyFlags shared = MemoryFlag::eHostVisible | MemoryFlag::eHostCoherent;
    const auto wishes = memory == gpu::Memory::kHost
                            ? std::array{shared | MemoryFlag::eHostCached, shared}
                            : std::array<vk::MemoryPropertyFlags, 2>{MemoryFlag::eDeviceLocal, {}};
    for (const vk::MemoryPropertyFlags wish : wishes) {
      for (uint32_t i = 0; i < types.memoryTypeCount; ++i) {
        if ((allowed >> i & 1) != 0 && (types.memoryTypes[i].propertyFlags & wish) == wish) return i;
      }
    }
    throw DeviceError("the Vulkan driver has no memory for storage buffers");
  }

  std::unique_ptr<VulkanBuffer> create_buffer(uint64_t bytes, gpu::Memory memory) {
    using enum vk::BufferUsageFlagBits;
    auto buffer = std::make_unique<VulkanBuffer>();
    buffer->owner = shared_from_this();
    buffer->handle = device_.createBuffer({.size = bytes, .usage = eStorageBuffer | eTransferSrc | eTransferDst});
    const vk::MemoryRequirements needs = buffer->handle.getMemoryRequirements();
    buffer->memory = device_.allocateMemory(
        {.allocationSize = needs.size, .memoryTypeIndex = memory_type(needs.memoryTypeBits, memory)});
    buffer->handle.bindMemory(*buffer->memory, 0);
    if (memory == gpu::Memory::kHost)
      buffer->address = static_cast<std::byte*>(buffer->memory.mapMemory(0, VK_WHOLE_SIZE));
    if (hardware_.instance->validates) {  // NaN in any format, so that a read of what was never written shows
      transfer([&](const vk::raii::CommandBuffer& commands) {
        commands.fillBuffer(*buffer->handle, 0, VK_WHOLE_SIZE, UINT32_MAX);
      });
    }
    return buffer;
  }

  std::unique_ptr<VulkanPipeline> create_pipeline(const gpu::Program& program) {
    const auto module = std::ranges::find_if(modules(), [&](const Module& other) {
      return other.shader == program.shader && other.tier == program.tier && other.format == program.format;
    });
    TOVRIN_ASSERT(module != modules().end());
    const vk::raii::ShaderModule shader =
        device_.createShaderModule({.codeSize = module->words.size_bytes(), .pCode = module->words.data()});

    std::array<vk::SpecializationMapEntry, sizeof program.constants / 4> entries;
    for (uint32_t id = 0; id < entries.size(); ++id) entries[id] = vk::SpecializationMapEntry{id, 4 * id, 4};
    const vk::SpecializationInfo constants{entries.size(), entries.data(), sizeof program.constants,
                                           &program.constants};
    vk::ComputePipelineCreateInfo info{
        .stage = {.stage = kCompute, .module = *shader, .pName = "main", .pSpecializationInfo = &constants},
        .layout = *layout_};
    const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo width{.requiredSubgroupSize = gpu_.subgroup};
    if (hardware_.pins_subgroups && program.tier != gpu::Tier::kPlain) {
      info.stage.pNext = &width;
      if (program.constants.threads >= gpu_.subgroup)
        info.stage.flags = vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups;
    }
    if (hardware_.keeps_statistics) info.flags = vk::PipelineCreateFlagBits::eCaptureStatisticsKHR;

    auto pipeline = std::make_unique<VulkanPipeline>();
    pipeline->owner = shared_from_this();
    pipeline->handle = device_.createComputePipeline(cache_, info);
    if (!hardware_.keeps_statistics) return pipeline;
    for (const auto& figure : device_.getPipelineExecutableStatisticsKHR({.pipeline = *pipeline->handle})) {
      if (figure.format == vk::PipelineExecutableStatisticFormatKHR::eUint64)
        pipeline->figures[figure.name.data()] = figure.value.u64;
    }
    return pipeline;
  }

  vk::raii::CommandBuffer begin_commands() const {
    vk::raii::CommandBuffer commands =
        std::move(device_.allocateCommandBuffers({.commandPool = *command_pool_, .commandBufferCount = 1})[0]);
    commands.begin({});
    return commands;
  }

  // One set for each data buffer that the launches name. The sets are freed with their pool.
  std::map<const gpu::Buffer*, vk::DescriptorSet> create_sets(VulkanCommands& commands, const gpu::Buffer& table,
                                                              const gpu::Buffer& work,
                                                              std::span<const gpu::Launch> launches) const {
    std::map<const gpu::Buffer*, vk::DescriptorSet> sets;
    for (const gpu::Launch& launch : launches) sets[launch.data] = nullptr;
    const auto count = static_cast<uint32_t>(sets.size());
    const vk::DescriptorPoolSize size{kStorage, kBindings * count};
    commands.sets = device_.createDescriptorPool({.maxSets = count, .poolSizeCount = 1, .pPoolSizes = &size});
    for (auto& [data, set] : sets) {
      set = device_
                .allocateDescriptorSets(
                    {.descriptorPool = *commands.sets, .descriptorSetCount = 1, .pSetLayouts = &*set_layout_})[0]
                .release();
      const std::array<vk::DescriptorBufferInfo, kBindings> buffers{{{handle_of(table), 0, VK_WHOLE_SIZE},
                                                                     {handle_of(work), 0, VK_WHOLE_SIZE},
                                                                     {handle_of(*data), 0, VK_WHOLE_SIZE}}};
      device_.updateDescriptorSets(
          vk::WriteDescriptorSet{
              .dstSet = set, .descriptorCount = kBindings, .descriptorType = kStorage, .pBufferInfo = buffers.data()},
          {});
    }
    return sets;
  }

  std::unique_ptr<VulkanCommands> create_commands(const gpu::Buffer& table, const gpu::Buffer& work,
                                                  std::span<const gpu::Launch> launches) {
    auto commands = std::make_unique<VulkanCommands>();
    commands->owner = shared_from_this();
    commands->timed_launches = static_cast<uint32_t>(std::ranges::count(launches, true, &gpu::Launch::is_timed));
    const auto sets = create_sets(*commands, table, work, launches);
    const vk::raii::CommandBuffer& list = commands->handle = begin_commands();
    if (commands->timed_launches > 0 && hardware_.timestamp_bits > 0) {
      commands->clock =
          device_.createQueryPool({.queryType = vk::QueryType::eTimestamp, .queryCount = commands->timed_launches + 1});
      list.resetQueryPool(*commands->clock, 0, commands->timed_launches + 1);
    }
    uint32_t readings = 0;
    const auto read_clock = [&] {
      if (*commands->clock) list.writeTimestamp(Stage::eBottomOfPipe, *commands->clock, readings++);
    };

    add_barrier(list, Stage::eComputeShader, Stage::eComputeShader);
    read_clock();
    const gpu::Launch* last = nullptr;
    for (const gpu::Launch& launch : launches) {
      if (launch.waits && last != nullptr) add_barrier(list, Stage::eComputeShader, Stage::eComputeShader);
      if (last == nullptr || launch.pipeline != last->pipeline) {
        list.bindPipeline(vk::PipelineBindPoint::eCompute,
                          *static_cast<const VulkanPipeline*>(launch.pipeline)->handle);
      }
      if (last == nullptr || launch.data != last->data)
        list.bindDescriptorSets(vk::PipelineBindPoint::eCompute, *layout_, 0, sets.at(launch.data), {});
      list.pushConstants<gpu::Arguments>(*layout_, kCompute, 0, launch.arguments);
      list.dispatch(launch.groups[0], launch.groups[1], launch.groups[2]);
      if (launch.is_timed) read_clock();
      last = &launch;
    }
    add_barrier(list, Stage::eComputeShader, Stage::eHost);
    list.end();
    return commands;
  }

  void enqueue(vk::CommandBuffer commands) {
    if (fences_in_use_ == fences_.size()) fences_.push_back(device_.createFence({}));
    queue_.submit(vk::SubmitInfo{.commandBufferCount = 1, .pCommandBuffers = &commands}, *fences_[fences_in_use_]);
    ++fences_in_use_;
  }

  void transfer(const std::function<void(const vk::raii::CommandBuffer&)>& record_it) {
    const vk::raii::CommandBuffer commands = begin_commands();
    add_barrier(commands, Stage::eComputeShader, Stage::eTransfer);
    record_it(commands);
    add_barrier(commands, Stage::eTransfer, Stage::eComputeShader | Stage::eTransfer | Stage::eHost);
    commands.end();
    enqueue(*commands);
    wait();
  }

  void copy_part(const gpu::Buffer& from, const gpu::Buffer& to, vk::BufferCopy part) {
    guarded("copy memory", [&] {
      transfer(
          [&](const vk::raii::CommandBuffer& commands) { commands.copyBuffer(handle_of(from), handle_of(to), part); });
    });
  }

  Hardware hardware_;
  GpuProfile gpu_;
  double tick_nanoseconds_ = hardware_.handle.getProperties().limits.timestampPeriod;
  vk::raii::Device device_;
  vk::raii::Queue queue_;
  vk::raii::CommandPool command_pool_;
  vk::raii::DescriptorSetLayout set_layout_;
  vk::raii::PipelineLayout layout_;
  vk::raii::PipelineCache cache_;
  std::vector<vk::raii::Fence> fences_;
  size_t fences_in_use_ = 0;
  uint64_t round_ = 0;  // counts the waits
};

VulkanCommands::~VulkanCommands() {
  try {
    if (owner->is_running(*this)) owner->wait();
  } catch (const std::exception&) {
    return;  // A lost device runs nothing.
  }
}

std::vector<double> VulkanCommands::times() const {
  std::vector<double> nanoseconds(timed_launches);
  if (!*clock) return nanoseconds;
  const auto [result, ticks] = guarded("read its clock", [&] {
    const uint32_t count = timed_launches + 1;
    return clock.getResults<uint64_t>(0, count, count * sizeof(uint64_t), sizeof(uint64_t),
                                      vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait);
  });
  for (size_t i = 0; i < timed_launches; ++i) nanoseconds[i] = owner->nanoseconds_between(ticks[i], ticks[i + 1]);
  return nanoseconds;
}

}  // namespace

std::shared_ptr<gpu::Device> open_device(const Hardware& hardware, const DeviceProfile& profile,
                                         std::span<const std::byte> pipelines) {
  return guarded("open the device", [&] { return std::make_shared<VulkanDevice>(hardware, profile, pipelines); });
}

}  // namespace tovrin::vulkan
