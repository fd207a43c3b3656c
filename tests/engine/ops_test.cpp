// Single ops against their mathematics, where a whole model would not show a mistake. Token t embeds as row t.
#include "engine/profile.h"
#include "graph/builder.h"
#include "plan/planner.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::IsNan;

class SingleOp : public testing::TestWithParam<const char*> {
 protected:
  // One step with a token for each row of `table`. `record` takes the embedding and returns the value to read.
  template <typename Record>
  std::vector<float> run(size_t rows, const std::vector<float>& table, const Record& record) {
    add(checkpoint_, float_tensor("table.weight", rows, table));
    GraphBuilder builder(checkpoint_);
    const ValueId out = builder.select_rows(record(builder, builder.embed("table", table.size() / rows)));
    Graph graph = std::move(builder).finish(out);
    for (AttentionState& state : graph.states) state.key_format = state.value_format = WeightFormat::Q8_0;

    const std::unique_ptr<Backend> backend = open_backend({.device = GetParam()});
    const Plan plan = make_plan(graph, *backend, {.limits = {rows, rows, rows, 1}});
    const std::unique_ptr<Executor> executor = backend->load(graph, plan, {});
    std::vector<PagePool> pools(plan.pools.begin(), plan.pools.end());
    Sequence sequence(pools, rows);
    sequence.reserve(rows);
    Batch batch;
    for (size_t row = 0; row < rows; ++row) {
      batch.rows.push_back({static_cast<Token>(row), row, &sequence});
      batch.outputs.push_back(row);
    }
    Profile profile(graph);
    profile.run(*executor, batch, graph.ops);
    groups_ = profile.groups();
    const std::span<const float> result = executor->read(batch, out);
    return {result.begin(), result.end()};
  }

  std::vector<float> route(const std::vector<float>& scores, size_t used, bool normalize) {
    checkpoint_.settings.experts = {.count = scores.size(), .used = used, .normalize = normalize};
    return run(1, scores, [](GraphBuilder& g, ValueId x) { return g.route(x); });
  }

  // One position attends to itself alone, so the result is its value as the cache holds it.
  std::vector<float> through_the_cache(const std::vector<float>& head) {
    return run(1, head, [&](GraphBuilder& g, ValueId x) {
      return g.attention(x, x, x, {.kv_heads = 1, .head_dim = head.size(), .rope = {.width = 2}});
    });
  }

  Checkpoint checkpoint_;
  std::vector<OpGroup> groups_;
};

INSTANTIATE_TEST_SUITE_P(Devices, SingleOp, testing::Values("cpu", "reference"));

TEST_P(SingleOp, RouteListsTheBestByIdAndGivesTiesToTheLower) {
  const std::vector<float> scores{std::log(1.0F), std::log(2.0F), std::log(2.0F), std::log(5.0F)};
  EXPECT_THAT(route(scores, 2, false), ElementsAre(1, FloatNear(0.2F, 1e-6F), 3, FloatNear(0.5F, 1e-6F)));
  EXPECT_THAT(route(scores, 2, true), ElementsAre(1, FloatNear(2 / 7.0F, 1e-6F), 3, FloatNear(5 / 7.0F, 1e-6F)));
}

TEST_P(SingleOp, RouteKeepsIdsValidAndTheDamageVisible) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    for (const std::vector<float>& scores : {std::vector<float>{1, bad, 2}, {bad, bad, bad}}) {
      const std::vector<float> choices = route(scores, 2, true);
      ASSERT_THAT(choices, ElementsAre(testing::AnyOf(0, 1), IsNan(), testing::AnyOf(1, 2), IsNan()));
      EXPECT_LT(choices[0], choices[2]);
    }
  }
}

TEST_P(SingleOp, TheEightBitCacheScalesEachBlockAloneAndTheShortLastOne) {
  std::vector<float> head(40, 0.75F);
  head[31] = -127;
  head[32] = 127 / 64.0F;
  head[39] = 0.02F;
  std::vector<float> expected = head;
  std::fill_n(expected.begin(), 31, 1);
  expected[39] = 1 / 64.0F;
  EXPECT_THAT(through_the_cache(head), testing::Pointwise(FloatNear(1e-5F), expected));

  head[35] = 1e7F;  // Its scale is past fp16.
  EXPECT_FALSE(std::isfinite(through_the_cache(head)[35]));
}

TEST_P(SingleOp, AProfileCountsOnlyTheExpertsThatWereUsed) {
  checkpoint_.settings.experts = {.count = 4, .used = 2, .width = 5};
  add(checkpoint_, float_tensor("gate.weight", 4 * 5, std::vector<float>(80, 1)));
  add(checkpoint_, float_tensor("up.weight", 4 * 5, std::vector<float>(80, 1), WeightFormat::F16));
  add(checkpoint_, float_tensor("down.weight", 4 * 4, std::vector<float>(80, 1)));
  run(3, {1, 1, 0, 0, 1, 0, 0, 1, 0, 1, 0, 1}, [](GraphBuilder& g, ValueId x) {  // none chooses expert 2
    return g.experts({x}, g.route(x), {"gate", "up", "down"});
  });
  const auto experts = std::ranges::find(groups_, OpKind::kExperts, &OpGroup::op);
  ASSERT_NE(experts, groups_.end());
  EXPECT_EQ(experts->formats, "F16+F32");
  EXPECT_EQ(experts->cost.bytes, 3 * 20 * (4 + 2 + 4));
  EXPECT_EQ(experts->cost.operations, 3 * 2 * (3 * 20 * 2));
}

}  // namespace
}  // namespace tovrin::test
