// `--device auto` beside a GPU that is not faster at everything.
#include "backends/relay_executor.h"
#include "gpu/devices.h"
#include "plan/race.h"

namespace tovrin::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr RaceResult kGpuReadsFaster{{1, 20}, {5, 10}};
constexpr RaceResult kGpuWritesFaster{{5, 10}, {1, 30}};

PlannedModel after_race(const Checkpoint& checkpoint, ModelOptions options, std::unique_ptr<gpu::GpuBackend> gpu,
                        const RaceResult& result) {
  options.outputs = options.batch;
  PlannedModel planned(checkpoint, options, std::move(gpu));
  record_race(planned.graph, planned.plan, *planned.backend, *planned.host, result);
  planned.takes_the_faster = true;
  planned.replan();
  return planned;
}

TEST(RacePlan, TakesTheFasterOrBoth) {
  const Checkpoint checkpoint = random_checkpoint({});
  gpu::Adapter phone = paper_adapter();
  phone.profile.gpu->kind = GpuKind::kIntegrated;
  ModelOptions options{.context = 64, .batch = 32, .snapshots = 1};
  const auto outcome = [&](const RaceResult& result) -> std::string {
    const Plan plan = after_race(checkpoint, options, open_gpu(phone), result).plan;
    if (plan.relay) return plan.relay_reads_prompts ? "cpu, then gpu" : "gpu, then cpu";
    return plan.device.gpu ? "gpu" : "cpu";
  };
  EXPECT_EQ(outcome({{1, 10}, {2, 11}}), "gpu");
  EXPECT_EQ(outcome({{2, 11}, {1, 10}}), "cpu");
  EXPECT_EQ(outcome({{1, 10.5}, {5, 10}}), "gpu") << "too little to gain from both";
  EXPECT_EQ(outcome(kGpuReadsFaster), "gpu, then cpu");
  EXPECT_EQ(outcome(kGpuWritesFaster), "cpu, then gpu");

  const Plan both = after_race(checkpoint, options, open_gpu(phone), kGpuReadsFaster).plan;
  options.memory_bytes = both.memory.total_bytes() + both.relay->memory.total_bytes() - 1;
  EXPECT_EQ(outcome(kGpuReadsFaster), "gpu");
  EXPECT_EQ(outcome({{1, 50}, {5, 10}}), "cpu");
}

// Prompts and replies alternate, at and between the ends of pages, with a rewind in the middle.
void expect_right_in_turns(const ModelShape& shape, const RaceResult& result, double tolerance, ModelOptions options) {
  const Checkpoint checkpoint = random_checkpoint(shape);
  const std::vector<Token> tokens = random_tokens(200, shape.vocabulary);
  Notes notes;
  options.context = 256;
  options.batch = 80;
  options.notify = notes.sink();
  const auto model =
      std::make_shared<Model>(after_race(checkpoint, options, trusted(open_gpu(test_adapter())), result));
  ASSERT_TRUE(model->plan().relay);

  Session session(model);
  Logits logits;
  const auto feed = [&](std::span<const Token> more) {
    const Chunk chunk{&session, more, more.size()};
    std::ranges::copy(model->step({&chunk, 1}), std::back_inserter(logits));
    session.commit(more.size());
  };
  for (const size_t count : {70U, 1U, 1U, 56U, 1U, 30U, 1U, 40U}) {
    if (count == 30) {
      const size_t length = session.tokens().size();
      session.snapshot();
      feed(random_tokens(kMostReplyRows + 1, shape.vocabulary, 7));
      feed(random_tokens(1, shape.vocabulary, 8));
      ASSERT_EQ(session.rewind(length), length);
      logits.resize(length * shape.vocabulary);
    }
    feed(std::span(tokens).subspan(session.tokens().size(), count));
  }
  EXPECT_LT(relative_error(logits, reference_logits(checkpoint, tokens, options)), tolerance);
}

TEST(GpuRelay, HandsOverAWindow) { expect_right_in_turns({.window = 24}, kGpuReadsFaster, kFloatModelError, {}); }

TEST(GpuRelay, HandsOverRecurrentState) {
  expect_right_in_turns(hybrid_shape(), kGpuWritesFaster, kFloatModelError, {});
}

TEST(GpuRelay, HandsOverAnEightBitCache) {
  expect_right_in_turns({.architecture = "llama", .head_dim = 42}, kGpuReadsFaster, 0.01,
                        {.key_format = WeightFormat::Q8_0, .value_format = WeightFormat::Q8_0});
}

// A software device is far slower than the CPU that it runs on.
TEST(GpuRace, IsRunOnceAndKept) {
  const gpu::Adapter adapter = test_adapter();
  if (adapter.profile.gpu->kind != GpuKind::kSoftware) GTEST_SKIP();
  const Checkpoint checkpoint = random_checkpoint(hybrid_shape());
  const TemporaryFolder folder;
  Notes notes;
  const auto plan_auto = [&] {
    PlannedModel planned(checkpoint, {.threads = 1, .context = 256, .batch = 128, .notify = notes.sink()},
                         trusted(open_gpu(adapter, {}, folder.path())));
    planned.takes_the_faster = true;
    planned.replan();
    return planned;
  };
  PlannedModel first = plan_auto();
  EXPECT_TRUE(first.plan.device.gpu);
  EXPECT_FALSE(Model(std::move(first)).plan().device.gpu);
  EXPECT_THAT(notes.take(), ElementsAre(HasSubstr("So the CPU runs this model")));
  EXPECT_FALSE(plan_auto().plan.device.gpu);
}

}  // namespace
}  // namespace tovrin::test
