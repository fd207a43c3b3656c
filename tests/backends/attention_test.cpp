#include "backends/kernel_test_support.h"

namespace tovrin::test {
namespace {

class Softcap : public testing::TestWithParam<Kernel> {};

TEST_P(Softcap, MatchesTheReference) {
  std::mt19937 random(4);
  for (const float spread : {60.0F, 1e4F}) {
    const Graph graph = graph_of({float_tensor("x.weight", 3, random_floats(random, 3 * 67, spread))},
                                 [](GraphBuilder& g, ValueId x) { return g.softcap(x, 30); });
    expect_close(run(graph, &GetParam(), 3, 3), run(graph, nullptr, 3, 3), 1e-6F);
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Softcap, testing::ValuesIn(runnable_rows({OpKind::kSoftcap})), test_name);

class Attention : public testing::TestWithParam<Kernel> {};

TEST_P(Attention, MatchesTheReferenceAndKeepsItsBitsInAnyBatch) {
  struct Case {
    size_t heads, kv_heads, head_dim, rope_width, window, tokens;
  };
  std::mt19937 random(5);
  for (const Case& c : {Case{1, 1, 2, 2, 0, 700}, Case{6, 2, 10, 10, 0, 300}, Case{7, 1, 19, 6, 100, 330},
                        Case{4, 4, 16, 16, 1, 270}, Case{2, 1, 72, 72, 270, 530}, Case{50, 1, 4, 4, 5, 260}}) {
    SCOPED_TRACE(fmt::format("{} heads of {}, window {}", c.heads, c.head_dim, c.window));
    const size_t kv_width = c.kv_heads * c.head_dim;
    const RopeSettings rope{.width = c.rope_width};
    const auto rows = [&](const char* name, size_t count, size_t width) {
      return random_tensor(random, name, WeightFormat::F16, count, width, 2);
    };
    const Graph graph = graph_of(
        {rows("x.weight", c.tokens, c.heads * c.head_dim), rows("k.weight", c.tokens, kv_width),
         rows("v.weight", c.tokens, kv_width), rows("norm.weight", 1, c.head_dim)},
        [&](GraphBuilder& g, ValueId q) {
          const ValueId k = g.embed("k", kv_width);
          const ValueId v = g.embed("v", kv_width);
          return g.attention(q, k, v, {c.kv_heads, c.head_dim, 0.4F, rope, c.window, g.norm("norm", c.head_dim)});
        });

    // A turned key that lands on the other side of an fp16 rounding moves a score by 2^-11 of one term.
    const std::vector<float> whole = run(graph, &GetParam(), c.tokens, c.tokens, 1);
    expect_close(whole, run(graph, nullptr, c.tokens, c.tokens), 5e-4F);
    for (const size_t batch : {1, 3, 37}) EXPECT_EQ(run(graph, &GetParam(), c.tokens, batch, 1 + batch % 4), whole);
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Attention, testing::ValuesIn(runnable_rows({OpKind::kRopeStore, OpKind::kAttention})),
                         test_name);

}  // namespace
}  // namespace tovrin::test
