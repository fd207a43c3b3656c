// The CPU's attention, its cache and the soft cap, against the reference back end.
#include "backends/stepper.h"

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

class Attention : public testing::TestWithParam<Kernel> {
 protected:
  enum { kQuery, kKey, kValue, kGate };
  struct Shape {
    size_t heads, kv_heads, head_dim, rope_width, window, tokens;
    WeightFormat keys = kF16;
    WeightFormat values = kF16;
    bool gated = false;
  };

  std::vector<Tensor> tensors(const Shape& s) {
    const auto rows = [&](const char* name, size_t count, size_t heads) {
      return random_tensor(random, name, kF16, count, heads * s.head_dim, 2);
    };
    return {rows("x.weight", s.tokens, s.heads), rows("k.weight", s.tokens, s.kv_heads),
            rows("v.weight", s.tokens, s.kv_heads), rows("gate.weight", s.tokens, s.heads), rows("norm.weight", 1, 1)};
  }

  static Graph graph_for(const Shape& s, const std::vector<Tensor>& all) {
    Graph graph = graph_of(all, [&](GraphBuilder& g, ValueId q) {
      const ValueId k = g.embed("k", all[kKey].columns);
      const ValueId v = g.embed("v", all[kValue].columns);
      const ValueId gate = g.embed("gate", all[kGate].columns);
      return g.attention(q, k, v,
                         {s.kv_heads,
                          s.head_dim,
                          0.4F,
                          {.width = s.rope_width},
                          s.window,
                          g.norm("norm", s.head_dim),
                          std::nullopt,
                          s.gated ? std::optional(gate) : std::nullopt});
    });
    graph.states[0].key_format = s.keys;
    graph.states[0].value_format = s.values;
    return graph;
  }

  // A turned key that lands on the other side of an fp16 rounding moves a score by 2^-11 of one term.
  void check(const Shape& s) {
    SCOPED_TRACE(fmt::format("{} heads of {}, window {}", s.heads, s.head_dim, s.window));
    const Graph graph = graph_for(s, tensors(s));
    const std::vector<float> whole = Stepper(graph, &kernel, s.tokens, 1, 1).finish(s.tokens);
    expect_close(whole, Stepper(graph, nullptr, s.tokens).finish(s.tokens), 5e-4F);
    for (const size_t batch : {1, 3, 37})
      EXPECT_EQ(Stepper(graph, &kernel, s.tokens, 1, 1 + batch % 4).finish(batch), whole);
  }

  const Kernel& kernel = GetParam();
  std::mt19937 random{5};
};

TEST_P(Attention, MatchesTheReferenceAndKeepsItsBitsInAnyBatch) {
  for (const Shape& s : {Shape{1, 1, 2, 2, 0, 700},
                         {6, 2, 10, 10, 0, 300, kF16, kF16, true},
                         {7, 1, 19, 6, 100, 330},
                         {4, 4, 16, 16, 1, 270},
                         {2, 1, 72, 72, 270, 530},
                         {50, 1, 4, 4, 5, 260}}) {
    check(s);
  }
}

// Keys in Q8_0 are not turned here, so that both back ends round the very same numbers.
TEST_P(Attention, MatchesTheReferenceWithAnEightBitCache) {
  for (const Shape& s : {Shape{1, 1, 2, 0, 0, 530, kQ8, kQ8},
                         {6, 2, 32, 0, 0, 130, kQ8, kQ8, true},
                         {7, 1, 19, 0, 100, 300, kQ8, kF16},
                         {5, 1, 40, 6, 7, 270, kF16, kQ8},
                         {2, 2, 72, 0, 70, 270, kQ8, kQ8},
                         {50, 1, 4, 0, 5, 70, kQ8, kQ8}}) {
    check(s);
  }
}

TEST_P(Attention, KeepsSequencesApart) {
  for (const WeightFormat format : {kF16, kQ8}) {
    const Shape s{4, 2, 34, 8, 0, 72, format, format, true};
    expect_sequences_are_independent(graph_for(s, tensors(s)), kernel);
  }
}

TEST_P(Attention, NeverHidesWhatIsNotFiniteOrDoesNotFitTheCache) {
  for (const WeightFormat format : {kF16, kQ8}) {
    const Shape s{1, 1, 34, 0, 0, 5, format, format, true};
    for (const size_t tensor : {kQuery, kKey, kValue, kGate}) {
      const bool is_cached = tensor == kKey || tensor == kValue;
      for (const float bad : {NAN, INFINITY, -INFINITY, 1e7F, -1e7F}) {
        std::vector<Tensor> all = tensors(s);
        all[tensor] = with_element(all[tensor], 2, 33, bad);
        EXPECT_EQ(damage_by_row(Stepper(graph_for(s, all), &kernel, 5).finish(1), 5), is_cached            ? "..xxx"
                                                                                      : std::isfinite(bad) ? "....."
                                                                                                           : "..x..")
            << bad << " in " << all[tensor].name << ", " << format_info(format).name;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Attention, testing::ValuesIn(runnable_rows({OpKind::kRopeStore, OpKind::kAttention})),
                         test_name);

}  // namespace
}  // namespace tovrin::test
