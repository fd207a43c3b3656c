// The device under test, and stand-ins for it.
#pragma once

#include "backends/gpu/backend.h"
#include "backends/gpu/played_devices.h"
#include "backends/vulkan/driver.h"
#include "engine/logits.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {

// The best that the loader finds. ./dev lets it find only lavapipe.
inline gpu::Adapter test_adapter(vulkan::DriverOptions options = {}) {
  return std::ranges::max(vulkan::driver(options).find_adapters(), {},
                          [](const gpu::Adapter& adapter) { return adapter.profile.gpu->kind; });
}

// Keeps records only if it is given a folder.
inline std::unique_ptr<gpu::GpuBackend> open_gpu(const gpu::Adapter& adapter, std::string_view played = {},
                                                 const std::filesystem::path& folder = {}, const Notify& notify = {}) {
  DeviceProfile profile = gpu::masked_profile(adapter, played);
  profile.threads = 2;
  return std::make_unique<gpu::GpuBackend>(std::make_shared<gpu::OpenDevice>(adapter, profile, folder, notify));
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

// Of whole small models. With float arithmetic, what remains is which way the fp16 cache rounds.
inline constexpr double kFloatModelError = 2e-3;
inline constexpr double kRoundedModelError =
    0.04;  // where inputs are rounded to 8 bits: llama.cpp's are off by up to 3.5%

}  // namespace tovrin::test
