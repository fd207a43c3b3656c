// Planning asks nothing of a driver, so these need no device.
#include "gpu/devices.h"

namespace tovrin::test {
namespace {

Checkpoint planned_checkpoint(WeightFormat format) {
  return random_checkpoint(
      {.architecture = "qwen35moe",
       .format = format,
       .width = 256,
       .heads = 4,
       .head_dim = 64,
       .experts = {.count = 2, .used = 2, .width = 256, .shared_width = 256},
       .delta_net = {.key_heads = 2, .value_heads = 4, .key_dim = 32, .value_dim = 64, .taps = 4}});
}

std::vector<OpKind> kinds_on_host(const PlannedModel& model) {
  std::vector<OpKind> kinds;
  for (size_t i = 0; i < model.plan.is_on_host.size(); ++i) {
    if (model.plan.is_on_host[i]) kinds.push_back(model.graph.ops[i].kind());
  }
  return kinds;
}

TEST(GpuPlan, EveryProfileFormatAndBatchGetsKernelsThatTheDeviceHas) {
  for (const FormatInfo& format : weight_formats()) {
    const Checkpoint checkpoint = planned_checkpoint(format.format);
    for (const std::string_view played : device_profile_names()) {
      for (const size_t batch : {1U, 2U, 7U, 33U, 512U, 1024U}) {
        SCOPED_TRACE(fmt::format("{} {} {}", played, format.name, batch));
        const Plan plan =
            PlannedModel(checkpoint, {.cpu_isa = "portable", .batch = batch}, open_gpu(paper_adapter(), played)).plan;
        ASSERT_TRUE(plan.device.gpu && plan.fits() && !plan.host);
        EXPECT_EQ(plan.limits.batch, batch);
        for (const Kernel& kernel : plan.kernels.chosen)
          EXPECT_EQ(kernel.needs & ~plan.device.features, 0) << kernel.name;
      }
    }
  }
}

TEST(GpuPlan, GivesUpTheEmbeddingThenExpertsThenLayers) {
  using enum OpKind;
  const Checkpoint checkpoint = planned_checkpoint(WeightFormat::Q4_0);
  Notes notes;
  ModelOptions options{.context = 64, .batch = 1, .snapshots = 1, .notify = notes.sink()};
  const auto squeeze = [&] {
    const PlannedModel model(checkpoint, options, open_gpu(paper_adapter()));
    options.memory_bytes = model.plan.memory.total_bytes() - 1;
    return kinds_on_host(model);
  };
  EXPECT_THAT(squeeze(), testing::IsEmpty());
  EXPECT_THAT(squeeze(), testing::ElementsAre(kEmbed));
  EXPECT_THAT(squeeze(), testing::ElementsAre(kEmbed, kExperts));
  EXPECT_THAT(squeeze(), testing::ElementsAre(kEmbed, kExperts, kExperts));
  EXPECT_THAT(squeeze(), testing::AllOf(testing::Contains(kDeltaNet), testing::Not(testing::Contains(kAttention))));
  EXPECT_FALSE(PlannedModel(checkpoint, options, open_gpu(paper_adapter())).plan.device.gpu);
  EXPECT_THAT(notes.take(), testing::ElementsAre(testing::HasSubstr("the CPU runs it")));
}

TEST(GpuPlan, TheOpsOfACacheLeaveTogether) {
  auto backend = open_gpu(paper_adapter());
  for (const Kernel& kernel : backend->kernels()) {
    if (kernel.op == OpKind::kAttention) backend->records()->set_verdict(kernel.name, "wrong");
  }
  EXPECT_THAT(kinds_on_host({planned_checkpoint(WeightFormat::Q4_0), {}, std::move(backend)}),
              testing::ElementsAre(OpKind::kRopeStore, OpKind::kAttention));
}

TEST(GpuPlan, CutsTheStepToFitABuffer) {
  gpu::Adapter adapter = paper_adapter();
  adapter.profile.gpu->buffer_bytes = 4 << 20;
  const Plan plan =
      PlannedModel(planned_checkpoint(WeightFormat::Q4_0), {.outputs = 512, .may_cut_steps = true}, open_gpu(adapter))
          .plan;
  EXPECT_TRUE(plan.device.gpu && !plan.host);
  EXPECT_LT(plan.limits.batch, 512);
  EXPECT_LE(plan.memory.arena_bytes + plan.memory.scratch_bytes, 4 << 20);
}

TEST(GpuPlan, AutoPrefersDiscreteAndNeverTakesSoftware) {
  const auto choice_among = [](const std::vector<GpuKind>& kinds) {
    const gpu::Driver driver{"paper", [&] {
                               std::vector<gpu::Adapter> adapters(kinds.size(), paper_adapter());
                               for (size_t i = 0; i < kinds.size(); ++i) adapters[i].profile.gpu->kind = kinds[i];
                               return adapters;
                             }};
    const auto backend = gpu::open_best(driver, {});
    return backend ? std::optional(backend->profile().gpu->kind) : std::nullopt;
  };
  using enum GpuKind;
  EXPECT_EQ(choice_among({kSoftware, kIntegrated, kDiscrete}), kDiscrete);
  EXPECT_EQ(choice_among({kSoftware, kIntegrated}), kIntegrated);
  EXPECT_EQ(choice_among({kSoftware}), std::nullopt);
}

}  // namespace
}  // namespace tovrin::test
