// The CPU's delta net, against the reference back end.
#include "backends/cpu/ops.h"
#include "backends/stepper.h"

namespace tovrin::test {
namespace {

class DeltaNet : public testing::TestWithParam<Kernel> {
 protected:
  enum { kQkv, kZ, kAlpha, kBeta };
  static constexpr DeltaNetSettings kSmall{2, 6, 19, 37, 4};

  // A token's decay runs from about 1 in the first head to e^-60 in the last.
  std::vector<Tensor> tensors(const DeltaNetSettings& shape, size_t tokens) {
    const auto floats = [&](const char* name, size_t rows, size_t columns, float spread) {
      return random_tensor(random, name, WeightFormat::F32, rows, columns, spread);
    };
    std::vector<float> decays(shape.value_heads);
    for (size_t head = 0; head < shape.value_heads; ++head) {
      decays[head] = -0.002F * std::pow(1e4F, static_cast<float>(head) / std::max<float>(1, shape.value_heads - 1));
    }
    return {floats("x.weight", tokens, shape.channels(), 2),
            floats("z.weight", tokens, shape.value_heads * shape.value_dim, 3),
            floats("alpha.weight", tokens, shape.value_heads, 3),
            floats("beta.weight", tokens, shape.value_heads, 4),
            floats("convolution.weight", shape.channels(), shape.taps, 1),
            floats("alpha.bias", 1, shape.value_heads, 1),
            floats("norm.weight", 1, shape.value_dim, 2),
            float_tensor("decay", 1, decays)};
  }

  static Graph graph_for(const DeltaNetSettings& shape, const std::vector<Tensor>& all) {
    // With this epsilon the norm does not blow up the rounding of a sum that happens to cancel.
    Checkpoint checkpoint{.settings = {.norm_epsilon = 1e-2F}};
    checkpoint.settings.delta_net = shape;
    for (const Tensor& tensor : all) add(checkpoint, tensor);
    GraphBuilder g(checkpoint);
    const ValueId qkv = g.embed("x", all[kQkv].columns);
    const ValueId z = g.embed("z", all[kZ].columns);
    const ValueId alpha = g.embed("alpha", shape.value_heads);
    const ValueId beta = g.embed("beta", shape.value_heads);
    const ValueId out = g.select_rows(g.delta_net(qkv, z, alpha, beta, {"convolution", "decay", "alpha", "norm"}));
    return std::move(g).finish(out);
  }

  const Kernel& kernel = GetParam();
  std::mt19937 random{7};
};

TEST_P(DeltaNet, MatchesTheReferenceAndKeepsItsBitsInAnyBatch) {
  const size_t tokens = 100;
  for (const DeltaNetSettings& shape :
       {kSmall, {1, 1, 1, 1, 1}, {3, 3, 16, 32, 2}, {1, 5, 33, 7, 40}, {1, 2, 128, 128, 4}, {2, 4, 5, 70, 3}}) {
    SCOPED_TRACE(fmt::format("{} heads of {} x {}", shape.value_heads, shape.key_dim, shape.value_dim));
    const Graph graph = graph_for(shape, tensors(shape, tokens));
    const std::vector<float> whole = Stepper(graph, &kernel, tokens, 1, 1).finish(tokens);
    expect_close(whole, Stepper(graph, nullptr, tokens).finish(tokens), 1e-5F);
    for (const size_t batch : {1, 2, 33})
      EXPECT_EQ(Stepper(graph, &kernel, tokens, 1, 2 + batch % 4).finish(batch), whole);
  }
}

TEST_P(DeltaNet, KeepsSequencesApart) {
  expect_sequences_are_independent(graph_for(kSmall, tensors(kSmall, 72)), kernel);
}

TEST_P(DeltaNet, ResumesFromSnapshotsTakenInMidStep) {
  const size_t width = kSmall.value_heads * kSmall.value_dim;
  const Graph graph = graph_for(kSmall, tensors(kSmall, 80));
  const std::vector<float> whole = Stepper(graph, &kernel, 80).finish(80);
  Stepper stepper(graph, &kernel, 80);
  for (const size_t position : {1, 40, 41, 79}) stepper.sequence(0).snapshot(position);
  EXPECT_EQ(stepper.finish(80), whole);
  for (const size_t position : {79, 41, 40, 1, 0}) {
    stepper.sequence(0).rewind(position);
    EXPECT_EQ(stepper.finish(50), std::vector(whole.begin() + position * width, whole.end())) << "from " << position;
  }
}

TEST_P(DeltaNet, NeverHidesANonFiniteInput) {
  const size_t keys = kSmall.key_heads * kSmall.key_dim;
  struct Case {
    size_t tensor, column;
    std::string_view damage;  // a query lasts as long as the convolution, and the state for ever
  };
  for (const Case& c : {Case{kQkv, 3, "..xxxx.."},
                        {kQkv, keys + 3, "..xxxxxx"},
                        {kQkv, 2 * keys + 36, "..xxxxxx"},
                        {kZ, 40, "..x....."},
                        {kAlpha, 5, "..xxxxxx"},
                        {kBeta, 5, "..xxxxxx"}}) {
    for (const float bad : {NAN, INFINITY, -INFINITY}) {
      std::vector<Tensor> all = tensors(kSmall, 8);
      all[c.tensor] = with_element(all[c.tensor], 2, c.column, bad);
      const Graph graph = graph_for(kSmall, all);
      for (const size_t batch : {1, 8}) {
        EXPECT_EQ(damage_by_row(Stepper(graph, &kernel, 8).finish(batch), 8), c.damage)
            << bad << " in column " << c.column << " of " << all[c.tensor].name;
      }
    }
  }
}

#ifdef __x86_64__
// One token is written, and then only decays. The state passes through every magnitude down to zero.
TEST_P(DeltaNet, DecaysToZeroWithoutDenormals) {
  const cpu::DeltaLayout head = cpu::delta_layout({1, 1, 16, 32, 1});
  const PageBuffer memory(head.floats * sizeof(float));
  const std::span state(reinterpret_cast<float*>(memory.data()), head.floats);
  const std::vector<float> inputs = random_floats(random, head.channels, 1);
  std::vector<float> mixed(head.channels);
  std::vector<float> outs(head.padded_values);
  const cpu::Kernels& kernels = *cpu::make_kernel_table().routines[kernel.id].kernels;
  const auto is_denormal = [](float x) { return std::fpclassify(x) == FP_SUBNORMAL; };
  for (size_t token = 0; token < 200; ++token) {
    const float decay = 0.5F;
    const float rate = token == 0 ? 1 : 0;
    kernels.advance_delta_net({head, 1, inputs.data(), inputs.data(), &decay, &rate, 1e-6F, state.data(), state.data(),
                               mixed.data(), outs.data()});
    ASSERT_TRUE(std::ranges::none_of(state, is_denormal) && std::ranges::none_of(outs, is_denormal)) << token;
    if (token == 0 || token == 199) {
      EXPECT_EQ(outs[0] == 0, token == 199);
    }
  }
  const volatile float least = 0x1p-126F;
  EXPECT_TRUE(is_denormal(least / 2)) << "the caller's arithmetic was changed";
}
#endif

INSTANTIATE_TEST_SUITE_P(Table, DeltaNet, testing::ValuesIn(runnable_rows({OpKind::kDeltaNet})), test_name);

}  // namespace
}  // namespace tovrin::test
