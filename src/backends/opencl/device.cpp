// An open device: its buffers, kernels and queues. A queue runs in order, so no launch needs a barrier.
#include <algorithm>

#include "backends/opencl/compiler.h"
#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/string_utils.h"

namespace tovrin::opencl {
namespace {

// An event leaves out the time that it takes to start its launch.
constexpr double kLaunchNanoseconds = 2000;

class OpenClDevice;

// OpenCL 1.2 has no memory that the host and a kernel may both hold. So a buffer on the host is two: one that stays
// mapped, which drivers copy from fastest, and one for kernels, which is made only if one needs it.
struct OpenClBuffer final : gpu::Buffer {
  OpenClBuffer(std::shared_ptr<OpenClDevice> device, size_t size) : owner(std::move(device)), bytes(size) {}
  OpenClBuffer(const OpenClBuffer&) = delete;
  OpenClBuffer& operator=(const OpenClBuffer&) = delete;
  ~OpenClBuffer() override;

  std::byte* mapped() const override { return address; }

  std::shared_ptr<OpenClDevice> owner;
  size_t bytes;
  std::byte* address = nullptr;
  Owned<cl_mem> pinned{nullptr, nullptr};
  mutable Owned<cl_mem> handle{nullptr, nullptr};
  mutable Owned<cl_mem> image{nullptr, nullptr};
};

struct OpenClPipeline final : gpu::Pipeline {
  std::shared_ptr<OpenClDevice> owner;
  Owned<cl_kernel> kernel{nullptr, nullptr};
  size_t threads = 0;
  bool takes_image = false;
};

struct OpenClCommands final : gpu::Commands {
  struct Entry {
    const OpenClPipeline* pipeline;
    std::array<cl_mem, 5> buffers;  // as KERNEL in kernels/parts/common.cl has them
    gpu::Arguments arguments;
    cl_mem image;
    std::array<size_t, 3> items;
    bool is_timed;
  };

  std::vector<double> times() const override;

  std::shared_ptr<OpenClDevice> owner;
  std::vector<Entry> entries;
  bool is_timed = false;
  std::vector<Owned<cl_event>> events;  // if it is timed, one for each entry of the last run
};

Owned<cl_context> create_context(const Hardware& hardware) {
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                              reinterpret_cast<cl_context_properties>(hardware.platform), 0};
  return make("open the device", hardware.api.clReleaseContext, hardware.api.clCreateContext, +properties, 1U,
              &hardware.device, nullptr, nullptr);
}

class OpenClDevice final : public gpu::Device, public std::enable_shared_from_this<OpenClDevice> {
 public:
  OpenClDevice(Hardware hardware, DeviceProfile profile, std::span<const std::byte> pipelines)
      : hardware_(std::move(hardware)),
        profile_(std::move(profile)),
        context_(create_context(hardware_)),
        plain_queue_(create_queue(0)),
        timing_queue_(create_queue(CL_QUEUE_PROFILING_ENABLE)),
        compiler_(hardware_, context_.get(), pipelines) {}

  const Api& api() const { return hardware_.api; }

  std::unique_ptr<gpu::Buffer> allocate(uint64_t bytes, gpu::Memory memory) override {
    auto buffer = std::make_unique<OpenClBuffer>(shared_from_this(), round_up(std::max<uint64_t>(bytes, 1), 16));
    if (memory == gpu::Memory::kDevice) {
      handle_of(*buffer);
      return buffer;
    }
    buffer->pinned = create_memory(buffer->bytes, CL_MEM_ALLOC_HOST_PTR);
    cl_int status = CL_SUCCESS;
    buffer->address = static_cast<std::byte*>(api().clEnqueueMapBuffer(queue_, buffer->pinned.get(), CL_TRUE,
                                                                       CL_MAP_READ | CL_MAP_WRITE, 0, buffer->bytes, 0,
                                                                       nullptr, nullptr, &status));
    check(status, "map " + format_bytes(bytes));
    return buffer;
  }

  std::unique_ptr<gpu::Pipeline> compile(const gpu::Program& program) override {
    const Source source = write_source(program, hardware_.dialect, profile_.features);
    auto pipeline = std::make_unique<OpenClPipeline>();
    pipeline->owner = shared_from_this();
    pipeline->kernel = compiler_.build(program.shader, source);
    pipeline->threads = program.constants.threads;
    pipeline->takes_image = source.takes_image;

    // Registers may leave a kernel fewer threads than its device has. NVIDIA's driver always answers 256.
    const auto most = ask<size_t>(api().clGetKernelWorkGroupInfo, pipeline->kernel.get(), hardware_.device,
                                  CL_KERNEL_WORK_GROUP_SIZE);
    if (most < pipeline->threads && !hardware_.dialect.has_ptx) {
      throw DeviceError(fmt::format("the OpenCL driver can run {} with {} threads, but not with {}", program.shader,
                                    most, pipeline->threads));
    }
    return pipeline;
  }

  std::unique_ptr<gpu::Commands> record(const gpu::Buffer& table, const gpu::Buffer& work,
                                        std::span<const gpu::Launch> launches) override {
    auto commands = std::make_unique<OpenClCommands>();
    commands->owner = shared_from_this();
    for (const gpu::Launch& launch : launches) {
      const auto* pipeline = static_cast<const OpenClPipeline*>(launch.pipeline);
      if (std::ranges::min(launch.groups) == 0) continue;
      commands->is_timed = commands->is_timed || launch.is_timed;
      commands->entries.push_back(
          {pipeline,
           {handle_of(table), handle_of(work), handle_of(work), handle_of(*launch.data), handle_of(*launch.data)},
           launch.arguments,
           pipeline->takes_image ? image_of(*launch.data) : nullptr,
           {launch.groups[0] * pipeline->threads, launch.groups[1], launch.groups[2]},
           launch.is_timed});
    }
    return commands;
  }

  // Some drivers start nothing before a flush, so the first few launches go ahead of the rest.
  void submit(gpu::Commands& commands) override {
    auto& own = static_cast<OpenClCommands&>(commands);
    use_queue(own.is_timed ? timing_queue_ : plain_queue_);
    own.events.clear();
    size_t next_flush = 4;
    for (size_t done = 0; done < own.entries.size();) {
      cl_event event = nullptr;
      enqueue(own.entries[done++], own.is_timed ? &event : nullptr);
      if (own.is_timed) own.events.emplace_back(event, api().clReleaseEvent);
      if (done != next_flush && done != own.entries.size()) continue;
      check(api().clFlush(queue_), "start work");
      next_flush *= 4;
    }
  }

  void wait() override {
    if (std::exchange(is_busy_, false)) check_completion(api().clFinish(queue_));
  }

  void send(const gpu::Buffer& buffer, uint64_t bytes) override { write(buffer, buffer, 0, bytes, CL_FALSE); }

  void receive(const gpu::Buffer& buffer, uint64_t bytes) override { fetch(buffer, 0, buffer, bytes); }

  void fetch(const gpu::Buffer& from, uint64_t from_offset, const gpu::Buffer& to, uint64_t bytes) override {
    check_completion(api().clEnqueueReadBuffer(queue_, handle_of(from), CL_TRUE, from_offset, bytes, to.mapped(), 0,
                                               nullptr, nullptr));
    is_busy_ = false;
  }

  void copy(const gpu::Buffer& from, const gpu::Buffer& to, uint64_t to_offset, uint64_t bytes) override {
    write(from, to, to_offset, bytes, CL_TRUE);
  }

  std::vector<std::byte> compiled_pipelines() const override { return compiler_.save(); }

  // A copy may still be reading it.
  void unmap(const OpenClBuffer& buffer) {
    api().clEnqueueUnmapMemObject(queue_, buffer.pinned.get(), buffer.address, 0, nullptr, nullptr);
    api().clFinish(queue_);
  }

 private:
  // Drivers have no one code for a reset.
  static void check_completion(cl_int status) {
    if (status == CL_SUCCESS || status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
      return check(status, "finish its work");
    throw DeviceLost(fmt::format("the GPU was lost (OpenCL error {})", status));
  }

  Owned<cl_command_queue> create_queue(cl_command_queue_properties properties) const {
    return make("make a queue", api().clReleaseCommandQueue, api().clCreateCommandQueue, context_.get(),
                hardware_.device, properties);
  }

  // Keeping times slows every launch, so only one of the queues does. The other is idle.
  void use_queue(const Owned<cl_command_queue>& queue) {
    if (queue.get() != queue_) wait();
    queue_ = queue.get();
    is_busy_ = true;
  }

  Owned<cl_mem> create_memory(size_t bytes, cl_mem_flags flags) const {
    return make("allocate " + format_bytes(bytes), api().clReleaseMemObject, api().clCreateBuffer, context_.get(),
                CL_MEM_READ_WRITE | flags, bytes, nullptr);
  }

  cl_mem handle_of(const gpu::Buffer& buffer) {
    const auto& own = static_cast<const OpenClBuffer&>(buffer);
    if (own.handle) return own.handle.get();
    own.handle = create_memory(own.bytes, 0);
    if (validates_) {
      const uint32_t nan_in_any_format = UINT32_MAX;
      is_busy_ = true;
      check(
          api().clEnqueueFillBuffer(queue_, own.handle.get(), &nan_in_any_format, 4, 0, own.bytes, 0, nullptr, nullptr),
          "fill a buffer");
    }
    return own.handle.get();
  }

  cl_mem image_of(const gpu::Buffer& buffer) {
    const auto& own = static_cast<const OpenClBuffer&>(buffer);
    if (own.image) return own.image.get();
    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT32};
    cl_image_desc layout{.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = own.bytes / 16};
    layout.buffer = handle_of(buffer);
    own.image = make("show weights as an image", api().clReleaseMemObject, api().clCreateImage, context_.get(),
                     cl_mem_flags{CL_MEM_READ_ONLY}, &format, &layout, nullptr);
    return own.image.get();
  }

  void write(const gpu::Buffer& from, const gpu::Buffer& to, uint64_t at, uint64_t bytes, cl_bool blocks) {
    if (bytes == 0) return;
    is_busy_ = true;
    check(api().clEnqueueWriteBuffer(queue_, handle_of(to), blocks, at, bytes, from.mapped(), 0, nullptr, nullptr),
          "copy memory");
  }

  void enqueue(const OpenClCommands::Entry& entry, cl_event* event) const {
    cl_kernel kernel = entry.pipeline->kernel.get();
    cl_uint index = 0;
    const auto pass = [&](const auto& argument) {
      const std::span bytes = std::as_bytes(std::span(&argument, 1));
      check(api().clSetKernelArg(kernel, index++, bytes.size(), bytes.data()), "pass an argument");
    };
    for (cl_mem buffer : entry.buffers) pass(buffer);
    pass(entry.arguments);
    if (entry.image != nullptr) pass(entry.image);
    const std::array<size_t, 3> group{entry.pipeline->threads, 1, 1};
    check(api().clEnqueueNDRangeKernel(queue_, kernel, 3, nullptr, entry.items.data(), group.data(), 0, nullptr, event),
          "start a kernel");
  }

  Hardware hardware_;
  DeviceProfile profile_;
  bool validates_ = !first_variable({"TOVRIN_OPENCL_VALIDATE"}).empty();
  Owned<cl_context> context_;
  Owned<cl_command_queue> plain_queue_;
  Owned<cl_command_queue> timing_queue_;
  cl_command_queue queue_ = plain_queue_.get();
  bool is_busy_ = false;
  Compiler compiler_;
};

OpenClBuffer::~OpenClBuffer() {
  if (address != nullptr) owner->unmap(*this);
}

// The gaps between launches are the host's doing, and vary with its load.
std::vector<double> OpenClCommands::times() const {
  std::vector<double> nanoseconds;
  double sum = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    const auto clock = [&](cl_profiling_info moment) {
      return ask<cl_ulong>(owner->api().clGetEventProfilingInfo, events[i].get(), moment);
    };
    sum +=
        kLaunchNanoseconds + static_cast<double>(clock(CL_PROFILING_COMMAND_END) - clock(CL_PROFILING_COMMAND_START));
    if (entries[i].is_timed) nanoseconds.push_back(std::exchange(sum, 0));
  }
  return nanoseconds;
}

}  // namespace

std::shared_ptr<gpu::Device> open_device(const Hardware& hardware, const DeviceProfile& profile,
                                         std::span<const std::byte> pipelines) {
  return std::make_shared<OpenClDevice>(hardware, profile, pipelines);
}

}  // namespace tovrin::opencl
