// A driver that goes wrong in each way must still lead to right logits, and to one line that says so.
#include <atomic>

#include "base/environment.h"
#include "engine/vision.h"
#include "gpu/devices.h"

namespace tovrin::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

struct Faults {
  std::function<void(gpu::Program&)> on_compile = [](gpu::Program&) {};
  std::function<void(gpu::Launch&)> on_launch = [](gpu::Launch&) {};
  uint64_t most_bytes = UINT64_MAX;  // in one buffer
  bool is_lost = false;
  size_t cached_bytes = 0;  // that the driver was last given
};

class FaultyDevice final : public WrappedDevice {
 public:
  FaultyDevice(std::shared_ptr<gpu::Device> device, Faults& faults)
      : WrappedDevice(std::move(device)), faults_(faults) {}

  std::unique_ptr<gpu::Buffer> allocate(uint64_t bytes, gpu::Memory memory) override {
    if (bytes > faults_.most_bytes) throw DeviceError("out of memory");
    return real->allocate(bytes, memory);
  }
  std::unique_ptr<gpu::Pipeline> compile(const gpu::Program& program) override {
    gpu::Program changed = program;
    faults_.on_compile(changed);
    return real->compile(changed);
  }
  std::unique_ptr<gpu::Commands> record(const gpu::Buffer& table, const gpu::Buffer& work,
                                        std::span<const gpu::Launch> launches) override {
    std::vector<gpu::Launch> changed(launches.begin(), launches.end());
    std::ranges::for_each(changed, faults_.on_launch);
    return real->record(table, work, changed);
  }
  void wait() override {
    real->wait();
    if (faults_.is_lost) throw DeviceLost("device lost");
  }

 private:
  Faults& faults_;
};

class GpuFault : public testing::Test {
 protected:
  std::unique_ptr<gpu::GpuBackend> open_faulty() {
    gpu::Adapter adapter = test_adapter();
    adapter.open = [this, open = adapter.open](const DeviceProfile& profile, std::span<const std::byte> pipelines) {
      faults.cached_bytes = pipelines.size();
      return std::make_shared<FaultyDevice>(open(profile, pipelines), faults);
    };
    return open_gpu(adapter, {}, folder.path(), notes.sink());
  }

  std::shared_ptr<Model> load_faulty(std::unique_ptr<gpu::GpuBackend> backend) {
    return load_on(std::move(backend), checkpoint, notes, {.context = 64, .batch = 4, .sequences = 2});
  }

  void expect_right(const std::shared_ptr<Model>& model) {
    EXPECT_LT(relative_error(all_logits(model, tokens), reference_logits(checkpoint, tokens)), kFloatModelError);
  }

  static bool is_fast_gated(const gpu::Program& program) {
    return program.tier != gpu::Tier::kPlain && program.constants.activation != gpu::kUngated &&
           program.shader == "matvec";
  }

  const Checkpoint checkpoint = random_checkpoint({.architecture = "llama", .layers = 1});
  const std::vector<Token> tokens = random_tokens(12, 83);
  TemporaryFolder folder;
  Faults faults;
  Notes notes;
};

TEST_F(GpuFault, AWrongKernelIsDemotedOnceAndForAll) {
  faults.on_compile = [](gpu::Program& program) {
    if (is_fast_gated(program)) program.constants.activation = gpu::kGelu;
  };
  for (const bool is_first_run : {true, false}) {
    const auto model = load_faulty(open_faulty());
    expect_right(model);
    EXPECT_THAT(model->plan().kernels.names(), testing::Contains("plain gated_linear F32 few"));
    if (is_first_run) {
      EXPECT_THAT(notes.take(), ElementsAre(AllOf(HasSubstr("subgroup gated_linear F32 few"), HasSubstr("off by"))));
    }
  }
}

TEST_F(GpuFault, AnOpWithNoWorkingKernelGoesToTheCpu) {
  faults.on_compile = [](gpu::Program& program) {
    if (program.shader == "select_rows") throw DeviceError("compiler bug");
  };
  const auto model = load_faulty(open_faulty());
  expect_right(model);
  EXPECT_TRUE(model->plan().host);
  EXPECT_THAT(notes.take(), ElementsAre(AllOf(HasSubstr("plain select_rows"), HasSubstr("compiler bug"))));
}

TEST_F(GpuFault, APipelineThatFailsLaterIsReplaced) {
  faults.on_compile = [](gpu::Program& program) {
    if (is_fast_gated(program)) throw DeviceError("compiler bug");
  };
  const auto model = load_faulty(trusted(open_faulty()));
  expect_right(model);
  EXPECT_TRUE(model->plan().device.gpu);
  EXPECT_THAT(notes.take(), ElementsAre(HasSubstr("without the GPU kernel \"subgroup gated_linear F32 few\"")));
}

// A dispatch that is skipped leaves the NaN that validated buffers start with.
TEST_F(GpuFault, NanNamesItsOpAndTheNextKernelCarriesOn) {
  if (first_variable({tests_opencl() ? "TOVRIN_OPENCL_VALIDATE" : "TOVRIN_VULKAN_VALIDATE"}).empty()) GTEST_SKIP();
  auto backend = trusted(open_faulty());
  faults.on_launch = [&pipelines = backend->gpu().pipelines()](gpu::Launch& launch) {
    for (const auto& [program, pipeline] : pipelines) {
      if (pipeline.get() == launch.pipeline && program.shader == "embed") launch.groups[0] = 0;
    }
  };
  const auto model = load_faulty(std::move(backend));
  expect_right(model);
  EXPECT_THAT(notes.take(), ElementsAre(AllOf(HasSubstr("starting in embed"), HasSubstr("plain embed F32"))));
}

TEST_F(GpuFault, DamagedWeightsAreNotTheGpusFault) {
  Checkpoint damaged = checkpoint;
  add(damaged, float_tensor("output.weight", 83, std::vector<float>(size_t{83} * 37, NAN)));
  auto backend = open_faulty();
  const auto model = load_on(std::move(backend), damaged, notes, {.context = 64, .batch = 4});
  EXPECT_THAT(error_of([&] { all_logits(model, tokens); }), AllOf(HasSubstr("output.weight"), HasSubstr("damaged")));
  EXPECT_THAT(notes.take().back(), HasSubstr("with the CPU"));
  const auto reopened = open_faulty();
  EXPECT_THAT(reopened->records()->verdicts(), testing::Each(testing::Pair(testing::_, "")));
}

TEST_F(GpuFault, AFailedAllocationLeavesItToTheCpu) {
  faults.most_bytes = 10'000;
  expect_right(load_faulty(open_faulty()));
  EXPECT_THAT(notes.take(), ElementsAre("out of memory. Carrying on with the CPU"));
}

TEST_F(GpuFault, EverySessionSurvivesALostDevice) {
  const auto model = load_faulty(trusted(open_faulty()));
  Session first(model);
  Session second(model);
  first.feed(std::span(tokens).first(8));
  second.feed(std::span(tokens).first(4));
  faults.is_lost = true;
  const Logits expected = copy(Session(load(checkpoint, {.device = "cpu"})).feed(tokens));
  EXPECT_TRUE(same_bits(copy(first.feed(std::span(tokens).subspan(8))), expected));
  EXPECT_TRUE(same_bits(copy(second.feed(std::span(tokens).subspan(4))), expected));
  EXPECT_THAT(notes.take(), ElementsAre("device lost. Carrying on with the CPU"));
}

TEST_F(GpuFault, ASessionThatEndsInsideAnImageSurvivesToo) {
  const auto model = load_on(trusted(open_faulty()), seeing_model(), notes, {.context = 256, .batch = 256});
  const Prompt prompt = chat_with_images(*model->images());
  Session session(model);
  const Logits expected = copy(session.feed(prompt.tokens));
  const size_t inside = session.rewind(prompt.tokens.size() - 40);
  ASSERT_TRUE(is_image(prompt.tokens[inside]));
  faults.is_lost = true;
  EXPECT_LT(relative_error(copy(session.feed(std::span(prompt.tokens).subspan(inside))), expected), kFloatModelError);
  EXPECT_THAT(notes.take(), ElementsAre("device lost. Carrying on with the CPU"));
}

TEST_F(GpuFault, AKernelThatLosesTheDeviceInItsCheckIsNotTriedAgain) {
  faults.on_compile = [this](gpu::Program& program) {
    faults.is_lost = faults.is_lost || program.shader == "select_rows";
  };
  expect_right(load_faulty(open_faulty()));
  EXPECT_THAT(notes.take(), ElementsAre("device lost. Carrying on with the CPU"));
  faults.is_lost = false;
  EXPECT_TRUE(load_faulty(open_faulty())->plan().host);
}

TEST_F(GpuFault, TruncatedCachesNeverReachTheDriver) {
  expect_right(load_faulty(trusted(open_faulty())));
  expect_right(load_faulty(open_faulty()));
  EXPECT_GT(faults.cached_bytes, 0);
  for (const auto& file : std::filesystem::directory_iterator(folder.path()))
    resize_file(file.path(), file.file_size() - 3);
  EXPECT_THAT(open_faulty()->records()->verdicts(), testing::IsEmpty());
  expect_right(load_faulty(trusted(open_faulty())));
  EXPECT_EQ(faults.cached_bytes, 0);
}

// A copy of a marker is what a crash leaves: the file without its lock.
TEST_F(GpuFault, ACrashInTheCompilerBecomesADemotion) {
  std::atomic<bool> has_crashed = false;
  const TemporaryFolder wreck;
  faults.on_compile = [&](gpu::Program& program) {
    if (program.shader != "select_rows" || has_crashed.exchange(true)) return;
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
      std::string subject;
      std::getline(std::ifstream(file.path()), subject);
      if (subject == "plain select_rows") wreck.write(file.path().filename().string(), subject + '\n');
    }
  };
  expect_right(load_faulty(trusted(open_faulty())));
  std::filesystem::copy(wreck.path(), folder.path());
  EXPECT_TRUE(load_faulty(open_faulty())->plan().host);
  EXPECT_THAT(notes.take(), ElementsAre(HasSubstr("died in \"plain select_rows\"")));
}

// The validation layer and the sanitizers would object to anything that outlived what it needs.
TEST_F(GpuFault, AnyOrderOfReleaseWorksWhileTheGpuIsBusy) {
  std::array order{0, 1, 2};
  do {
    auto backend = open_faulty();
    const Graph graph = PlannedModel(checkpoint, {.device = "reference"}).graph;
    const Plan plan = make_plan(graph, *backend, {.limits = {64, 4, 4, 1, 1}});
    std::unique_ptr<Executor> executor = backend->load(graph, plan, {});
    std::unique_ptr<gpu::Buffer> buffer = backend->gpu().device().allocate(64, gpu::Memory::kHost);
    std::vector<PagePool> pools(plan.pools.begin(), plan.pools.end());
    Sequence sequence(pools, 64, 1);
    sequence.reserve(1);
    const Batch batch{{{1, 0, &sequence}}, {0}};
    executor->run(batch, graph.ops);
    for (const int owner : order) {
      if (owner == 0) backend.reset();
      if (owner == 1) executor.reset();
      if (owner == 2) buffer.reset();
      if (executor && owner == 0) {
        EXPECT_TRUE(executor->is_finite(batch, graph.logits));
      }
    }
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace tovrin::test
