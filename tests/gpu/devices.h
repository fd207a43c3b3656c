// The device under test, and stand-ins for it.
#pragma once

#include "backends/gpu/backend.h"
#include "backends/gpu/played_devices.h"
#include "backends/opencl/driver.h"
#include "backends/vulkan/driver.h"
#include "base/environment.h"
#include "engine/logits.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {

inline bool tests_opencl() { return first_variable({"TOVRIN_TEST_DRIVER"}) == "opencl"; }

// The best that the loader finds. ./dev lets it find only a software device.
inline gpu::Adapter test_adapter(const gpu::Driver& driver = tests_opencl() ? opencl::driver() : vulkan::driver()) {
  return std::ranges::max(driver.find_adapters(), {},
                          [](const gpu::Adapter& adapter) { return adapter.profile.gpu->kind; });
}

// Passes every call on. A test overrides those that it meddles with.
class WrappedDevice : public gpu::Device {
 public:
  explicit WrappedDevice(std::shared_ptr<gpu::Device> device) : real(std::move(device)) {}

  std::unique_ptr<gpu::Buffer> allocate(uint64_t bytes, gpu::Memory memory) override {
    return real->allocate(bytes, memory);
  }
  std::unique_ptr<gpu::Pipeline> compile(const gpu::Program& program) override { return real->compile(program); }
  std::unique_ptr<gpu::Commands> record(const gpu::Buffer& table, const gpu::Buffer& work,
                                        std::span<const gpu::Launch> launches) override {
    return real->record(table, work, launches);
  }
  void submit(gpu::Commands& commands) override { real->submit(commands); }
  void wait() override { real->wait(); }
  void send(const gpu::Buffer& buffer, uint64_t bytes) override { real->send(buffer, bytes); }
  void receive(const gpu::Buffer& buffer, uint64_t bytes) override {
    wait();
    real->receive(buffer, bytes);
  }
  void copy(const gpu::Buffer& from, const gpu::Buffer& to, uint64_t at, uint64_t bytes) override {
    real->copy(from, to, at, bytes);
  }
  void fetch(const gpu::Buffer& from, uint64_t at, const gpu::Buffer& to, uint64_t bytes) override {
    real->fetch(from, at, to, bytes);
  }
  std::vector<std::byte> compiled_pipelines() const override { return real->compiled_pipelines(); }

  const std::shared_ptr<gpu::Device> real;
};

// Keeps records only if it is given a folder.
inline std::unique_ptr<gpu::GpuBackend> open_gpu(const gpu::Adapter& adapter, std::string_view played = {},
                                                 const std::filesystem::path& folder = {}, const Notify& notify = {}) {
  DeviceProfile profile = gpu::masked_profile(adapter, played);
  profile.threads = 2;
  return std::make_unique<gpu::GpuBackend>(std::make_unique<gpu::OpenDevice>(adapter, profile, folder, notify));
}

// For tests of something other than the kernel check.
inline std::unique_ptr<gpu::GpuBackend> trusted(std::unique_ptr<gpu::GpuBackend> backend) {
  for (const Kernel& kernel : backend->kernels()) backend->records()->set_verdict(kernel.name, "");
  return backend;
}

// A device with every feature that can be planned for, but not opened.
inline gpu::Adapter paper_adapter() {
  return {.profile = {.backend = "vulkan",
                      .name = "paper",
                      .features = kSubgroups | kIntegerDot | kMatrices,
                      .memory_bytes = uint64_t{80} << 30,
                      .gpu =
                          GpuProfile{
                              GpuKind::kDiscrete, "none", "", 32, 1024, 65536, 65535, uint64_t{1} << 31, {16, 16, 16}}},
          .narrowest_subgroup = 8,
          .widest_subgroup = 128};
}

// Collects a model's notes, and fails the test if any is left unread.
class Notes {
 public:
  Notes() = default;
  Notes(const Notes&) = delete;
  Notes& operator=(const Notes&) = delete;
  ~Notes() { EXPECT_THAT(lines_, testing::IsEmpty()); }

  Notify sink() {
    return [this](std::string_view line) { lines_.emplace_back(line); };
  }
  std::vector<std::string> take() { return std::exchange(lines_, {}); }

 private:
  std::vector<std::string> lines_;
};

inline std::shared_ptr<Model> load_on(std::unique_ptr<Backend> backend, const Checkpoint& checkpoint, Notes& notes,
                                      ModelOptions options = {}) {
  options.outputs = options.batch;
  options.notify = notes.sink();
  return std::make_shared<Model>(PlannedModel(checkpoint, options, std::move(backend)));
}

inline Logits reference_logits(const Checkpoint& checkpoint, std::span<const Token> tokens, ModelOptions options = {}) {
  options.device = "reference";
  options.memory_bytes.reset();
  options.gpu_layers.reset();
  return all_logits(load(checkpoint, options), tokens);
}

// With the logits of every token.
inline Logits logits_in_steps(const std::shared_ptr<Model>& model, std::span<const Token> tokens,
                              std::span<const size_t> steps) {
  Session session(model);
  Logits logits;
  for (const size_t count : steps) {
    const Chunk chunk{&session, tokens.subspan(session.tokens().size(), count), count};
    std::ranges::copy(model->step({&chunk, 1}), std::back_inserter(logits));
    session.commit(count);
  }
  return logits;
}

// Of whole small models. With float arithmetic, what remains is which way the fp16 cache rounds.
inline constexpr double kFloatModelError = 2e-3;
inline constexpr double kRoundedModelError =
    0.04;  // where inputs are rounded to 8 bits: llama.cpp's are off by up to 3.5%

}  // namespace tovrin::test
