// With RADV_FORCE_FAMILY, Mesa's driver for AMD compiles for a GPU that is not there, and runs nothing.
#include "backends/gpu/executor.h"
#include "backends/gpu/ops/ops.h"
#include "base/environment.h"
#include "gpu/devices.h"
#include "plan/probe.h"

namespace tovrin::test {
namespace {

// Such a GPU has no memory either, so all but the compiler is played.
class CompilerOnly final : public WrappedDevice {
 public:
  using WrappedDevice::WrappedDevice;

  std::unique_ptr<gpu::Buffer> allocate(uint64_t bytes, gpu::Memory memory) override {
    return std::make_unique<Buffer>(memory == gpu::Memory::kHost ? bytes : 0);
  }
  std::unique_ptr<gpu::Commands> record(const gpu::Buffer& /*table*/, const gpu::Buffer& /*work*/,
                                        std::span<const gpu::Launch> /*launches*/) override {
    throw DeviceError("this device runs nothing");
  }
  void wait() override {}
  void copy(const gpu::Buffer& /*from*/, const gpu::Buffer& /*to*/, uint64_t /*at*/, uint64_t /*bytes*/) override {}
  std::vector<std::byte> compiled_pipelines() const override { return {}; }

 private:
  struct Buffer final : gpu::Buffer {
    explicit Buffer(size_t size) : bytes(size) {}
    std::byte* mapped() const override { return bytes.data(); }

    mutable std::vector<std::byte> bytes;
  };
};

class Radv : public testing::TestWithParam<uint32_t> {};

// The sizes are those of Qwen3.6-35B-A3B.
ProbeShape real_shape(WeightFormat format) {
  std::mt19937 random(1);
  return {.matrix = random_tensor(random, "matrix", format, 1, 2048, 0.1F),
          .state = {.kv_heads = 2, .head_dim = 256},
          .heads = 16,
          .experts = 256,
          .experts_used = 8,
          .delta_net = {.key_heads = 16, .value_heads = 32, .key_dim = 128, .value_dim = 128, .taps = 4}};
}

TEST_P(Radv, EveryKernelCompilesAndTheFastOnesDoNotSpill) {
  if (first_variable({"RADV_FORCE_FAMILY"}).empty()) GTEST_SKIP();
  gpu::Adapter adapter = test_adapter(vulkan::driver({.keeps_statistics = true}));
  ASSERT_EQ(adapter.profile.features, kSubgroups | kIntegerDot);
  ASSERT_TRUE(adapter.narrowest_subgroup == 32 && adapter.widest_subgroup == 64);
  adapter.profile.gpu->subgroup = GetParam();
  adapter.profile.memory_bytes = uint64_t{16} << 30;
  adapter.open = [open = adapter.open](const DeviceProfile& profile, std::span<const std::byte> pipelines) {
    return std::make_shared<CompilerOnly>(open(profile, pipelines));
  };
  const auto backend = open_gpu(adapter);

  for (const Kernel& kernel : backend->kernels()) {
    if ((kernel.needs & ~adapter.profile.features) != 0) continue;
    const Probe probe = make_probe(kernel, real_shape(kernel.format.value_or(WeightFormat::F32)));
    std::vector<Kernel> kernels{kernel};
    std::ranges::copy(backend->kernels(), std::back_inserter(kernels));
    const size_t rows = kernel.max_rows < SIZE_MAX ? 1 : 128;
    const Plan plan = plan_probe(probe.graph, *backend, {rows, rows, rows, 1, 1}, kernels);
    const std::unique_ptr<Executor> executor = backend->load(probe.graph, plan, {});
    for (const size_t step_rows : {rows, kernel.format ? rows : 1}) {
      gpu::Recorder recorder(static_cast<gpu::GpuExecutor&>(*executor).setting(),
                             {step_rows, 1, 1, step_rows, 2, plan.pools.size()});
      gpu::record_ops(recorder, probe.graph.ops);
      backend->gpu().compile(recorder.dispatches);
    }
  }
  for (const auto& [program, pipeline] : backend->gpu().pipelines()) {
    if (program.tier == gpu::Tier::kPlain) continue;
    EXPECT_EQ(pipeline->statistics().at("Spilled VGPRs"), 0)
        << program.shader << ' ' << format_info(program.format.value_or(WeightFormat::F32)).name;
  }
}

INSTANTIATE_TEST_SUITE_P(RadvWaves, Radv, testing::Values(32, 64));

}  // namespace
}  // namespace tovrin::test
