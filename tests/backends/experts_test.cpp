// The CPU's routing and experts, against the reference back end.
#include "backends/stepper.h"

namespace tovrin::test {
namespace {

// `record` is given the builder and the routed rows of the tensor "scores.weight".
template <typename Record>
Graph routed_graph(const ExpertSettings& experts, const std::vector<Tensor>& tensors, const Record& record) {
  Checkpoint checkpoint{.settings = {.norm_epsilon = 1e-5F}};
  checkpoint.settings.experts = experts;
  for (const Tensor& tensor : tensors) add(checkpoint, tensor);
  GraphBuilder g(checkpoint);
  const ValueId out = g.select_rows(record(g, g.route(g.embed("scores", experts.count))));
  return std::move(g).finish(out);
}

class Route : public testing::TestWithParam<Kernel> {
 protected:
  static std::vector<float> route(const ExpertSettings& experts, const std::vector<float>& scores,
                                  const Kernel* kernel) {
    const size_t tokens = scores.size() / experts.count;
    const Graph graph = routed_graph(experts, {float_tensor("scores.weight", tokens, scores)},
                                     [](GraphBuilder&, ValueId choices) { return choices; });
    return run(graph, kernel, tokens, tokens);
  }
};

TEST_P(Route, MatchesTheReferenceEvenInTies) {
  std::mt19937 random(8);
  for (const auto& [count, used] : {std::pair<size_t, size_t>{1, 1}, {7, 7}, {19, 1}, {256, 8}}) {
    for (const float spread : {3.0F, 500.0F}) {
      std::vector<float> scores = random_floats(random, 9 * count, spread);
      for (float& score : scores) score = std::round(4 * score) / 4;
      for (const bool normalize : {false, true}) {
        const ExpertSettings experts{.count = count, .used = used, .normalize = normalize};
        EXPECT_THAT(route(experts, scores, &GetParam()),
                    testing::Pointwise(testing::FloatNear(1e-6F), route(experts, scores, nullptr)));
      }
    }
  }
}

TEST_P(Route, NonFiniteScoresGiveNanWeightsAndUsableIds) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    const std::vector<float> choices = route({.count = 4, .used = 2}, {1, 2, 3, bad, bad, bad, bad, bad}, &GetParam());
    for (size_t at = 0; at < choices.size(); at += 4) {
      EXPECT_TRUE(choices[at] >= 0 && choices[at] < choices[at + 2] && choices[at + 2] < 4);
      EXPECT_TRUE(std::isnan(choices[at + 1]) && std::isnan(choices[at + 3]));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Route, testing::ValuesIn(runnable_rows({OpKind::kRoute})), test_name);

class Experts : public testing::TestWithParam<Kernel> {
 protected:
  enum { kX, kScores, kSharedValue, kSharedGate, kGate, kUp, kDown, kNorm };
  struct Shape {
    size_t tokens, count, used, width, hidden;
    WeightFormat gate, up, down;
    bool normed = false;
  };

  std::vector<Tensor> tensors(const Shape& s) {
    std::vector all{float_tensor("x.weight", s.tokens, exact_inputs(random, s.tokens * s.width)),
                    random_tensor(random, "scores.weight", WeightFormat::F32, s.tokens, s.count, 2),
                    random_tensor(random, "shared.weight", WeightFormat::F32, s.tokens, s.width, 1),
                    random_tensor(random, "shared_gate.weight", WeightFormat::F32, s.tokens, 1, 3),
                    random_tensor(random, "gate.weight", s.gate, s.count * s.hidden, s.width, 0.2F),
                    random_tensor(random, "up.weight", s.up, s.count * s.hidden, s.width, 0.2F),
                    random_tensor(random, "down.weight", s.down, s.count * s.width, s.hidden, 0.2F)};
    if (s.normed) all.push_back(random_tensor(random, "norm.weight", WeightFormat::F32, 1, s.width, 2));
    return all;
  }

  // There is a shared expert unless each token uses only one.
  static Graph graph_for(const Shape& s, const std::vector<Tensor>& all) {
    return routed_graph({s.count, s.used, s.hidden}, all, [&](GraphBuilder& g, ValueId choices) {
      Operand input{g.embed("x", s.width)};
      if (s.normed) input.norm = g.norm("norm", s.width);
      const ops::Experts::Shared shared{g.embed("shared", s.width), g.embed("shared_gate", 1)};
      return g.experts(input, choices,
                       {"gate", "up", "down", s.hidden % 2 == 0 ? Activation::kSilu : Activation::kGeluTanh,
                        s.used > 1 ? std::optional(shared) : std::nullopt});
    });
  }

  const Kernel& kernel = GetParam();
  const WeightFormat format = *kernel.format;
  const bool is_float = format_info(format).is_float();
  const size_t width = is_float ? 67 : format_info(format).block_weights;
  std::mt19937 random{9};
};

// The hidden rows meet float weights, so that nothing is rounded to 8 bits but the exact inputs.
TEST_P(Experts, MatchTheReference) {
  for (const Shape& s : {Shape{1, 5, 3, width, 70, format, format, kF16, is_float},
                         Shape{7, 9, 1, width, 1, format, kF16, kF16, is_float},
                         Shape{11, 3, 3, width, 19, kF16, format, kF16, is_float}}) {
    const Graph graph = graph_for(s, tensors(s));
    expect_close(run(graph, &kernel, s.tokens, s.tokens), run(graph, nullptr, s.tokens, s.tokens), 1e-5F);
  }
}

// With all the weight on one expert, the op is that expert's gated_linear and linear, to the bit.
TEST_P(Experts, AreDenseLayersEach) {
  const Shape s{5, 2, 1, width, is_float ? 38 : width, format, format, format, true};
  std::vector<Tensor> all = tensors(s);
  all[kScores] = float_tensor("scores.weight", s.tokens, {0, 1, 0, 1, 0, 1, 0, 1, 0, 1});

  std::vector dense{all[kX], all[kNorm]};
  for (const Tensor& stack : {all[kGate], all[kUp], all[kDown]}) {
    std::vector<std::byte> bytes(stack.bytes() / 2);
    stack.read_rows(stack.rows / 2, stack.rows / 2, bytes.data());
    dense.push_back(tensor_of(stack.name, format, stack.rows / 2, stack.columns, bytes));
  }
  const Graph second_expert = graph_of(dense, [&](GraphBuilder& g, ValueId x) {
    const Operand input{.x = x, .norm = g.norm("norm", s.width)};
    return g.linear({g.gated_linear(input, "gate", {"up", s.hidden}, Activation::kSilu)}, {"down", s.width});
  });
  EXPECT_EQ(Stepper(graph_for(s, all), &kernel, 5).finish(5), Stepper(second_expert, &kernel, 5).finish(5));
}

// The op lays out its scratch memory on this assumption.
TEST_P(Experts, InputsTakeNoMoreRoomTogetherThanApart) {
  const auto input_bytes = cpu::portable_kernels(format).input_bytes;
  for (size_t tokens = 2; tokens <= cpu::kTaskTokens; ++tokens) {
    ASSERT_LE(input_bytes(tokens, 9 * width), tokens * round_up(input_bytes(1, 9 * width), 64));
  }
}

TEST_P(Experts, NeverHideANonFiniteInput) {
  const Shape s{3, 4, 2, width, width, format, format, format};
  const std::vector<Tensor> sound = tensors(s);
  for (const auto& [tensor, bad] :
       {std::pair{kX, INFINITY}, {kScores, NAN}, {kSharedValue, NAN}, {kSharedGate, -INFINITY}}) {
    std::vector<Tensor> all = sound;
    all[tensor] = with_element(all[tensor], 1, 0, bad);
    EXPECT_EQ(damage_by_row(run(graph_for(s, all), &kernel, 3, 3), 3), ".x.") << all[tensor].name;
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Experts, testing::ValuesIn(runnable_rows({OpKind::kExperts})), test_name);

// Sorting and waves are the same for every format, so one float and one quantised format stand for all. The rows for
// few tokens leave busier experts to those for many.
class CrowdedExperts : public Experts {};

TEST_P(CrowdedExperts, GiveATokenTheSameBitsInAnyCompany) {
  const Shape s{2 * cpu::kTaskTokens + 9, 40, 3, 96, 96, format, format, format, is_float};
  std::vector<Tensor> all = tensors(s);
  std::vector<float> scores = read_floats(all[kScores]);
  for (size_t token = 0; token < s.tokens; ++token) {
    scores[token * s.count + 7] = 3;                     // takes every token
    scores[token * s.count + 8] = -3;                    // takes none
    scores[token * s.count + 39] = token == 5 ? 3 : -3;  // takes one
  }
  all[kScores] = float_tensor("scores.weight", s.tokens, scores);
  const Graph graph = graph_for(s, all);

  const std::vector<float> whole = Stepper(graph, &kernel, s.tokens, 1, 2).finish(s.tokens);
  if (is_float) expect_close(whole, run(graph, nullptr, s.tokens, s.tokens), 1e-5F);
  for (const size_t batch : {1, 7, 300})
    EXPECT_EQ(Stepper(graph, &kernel, s.tokens, 1, 1 + batch % 4).finish(batch), whole);
}

std::vector<Kernel> crowded_rows() {
  std::vector<Kernel> rows = runnable_rows({OpKind::kExperts});
  std::erase_if(rows, [](const Kernel& row) {
    return row.max_rows == SIZE_MAX || (row.format != WeightFormat::F16 && row.format != WeightFormat::Q4_0);
  });
  return rows;
}

INSTANTIATE_TEST_SUITE_P(Table, CrowdedExperts, testing::ValuesIn(crowded_rows()), test_name);

}  // namespace
}  // namespace tovrin::test
