// Every row of the CPU's kernel table that this machine can run, against the reference back end.
#include <algorithm>

#include "backends/backend.h"
#include "backends/cpu/kernel_table.h"
#include "backends/cpu/weights.h"
#include "base/arithmetic.h"
#include "graph/builder.h"
#include "plan/planner.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

std::vector<Kernel> runnable_rows(std::initializer_list<OpKind> kinds) {
  const auto backend = open_backend({.device = "cpu"});
  std::vector<Kernel> rows;
  std::ranges::copy_if(backend->kernels(), std::back_inserter(rows), [&](const Kernel& row) {
    return (row.needs & ~backend->profile().features) == 0 && std::ranges::count(kinds, row.op) > 0;
  });
  return rows;
}

std::string test_name(const testing::TestParamInfo<Kernel>& info) {
  std::string name = info.param.name;
  std::ranges::replace(name, ' ', '_');
  return name;
}

// Runs a graph on the tokens 0, 1, 2 and so on, `batch` at a time, with `kernel` first or else on the reference.
std::vector<float> run(const Graph& graph, const Kernel* kernel, size_t tokens, size_t batch_size, size_t threads = 3) {
  const auto backend = open_backend({.device = kernel != nullptr ? "cpu" : "reference", .threads = threads});
  Plan plan = make_plan(graph, *backend, {.limits = {tokens, batch_size, batch_size, 1}});
  if (kernel != nullptr) plan.kernels.chosen.insert(plan.kernels.chosen.begin(), *kernel);
  const auto executor = backend->load(graph, plan, {});
  std::vector<PagePool> pools(plan.pools.begin(), plan.pools.end());
  Sequence sequence(pools, tokens);

  std::vector<float> results;
  while (sequence.length() < tokens) {
    Batch batch;
    for (size_t position = sequence.length(); position < std::min(tokens, sequence.length() + batch_size); ++position) {
      batch.outputs.push_back(batch.rows.size());
      batch.rows.push_back({static_cast<Token>(position), position, &sequence});
    }
    sequence.reserve(batch.rows.size());
    executor->run(batch, graph.ops);
    std::ranges::copy(executor->read(batch, graph.logits), std::back_inserter(results));
    sequence.commit(batch.rows.size());
  }
  return results;
}

// `record` is given the builder and the rows of the tensor "x.weight".
template <typename Record>
Graph graph_of(const std::vector<Tensor>& tensors, const Record& record) {
  Checkpoint checkpoint{.settings = {.norm_epsilon = 1e-5F}};
  for (const Tensor& tensor : tensors) add(checkpoint, tensor);
  GraphBuilder g(checkpoint);
  const ValueId result = g.select_rows(record(g, g.embed("x", checkpoint.tensors.at("x.weight").columns)));
  return std::move(g).finish(result);
}

void expect_close(const std::vector<float>& actual, const std::vector<float>& expected, float relative_error) {
  ASSERT_EQ(actual.size(), expected.size());
  float greatest = 0;
  for (const float value : expected) greatest = std::max(greatest, std::abs(value));
  for (size_t i = 0; i < actual.size(); ++i)
    ASSERT_NEAR(actual[i], expected[i], relative_error * greatest) << "at " << i;
}

// Rows that 8-bit codes hold exactly, so that only fp32 rounding separates a quantised kernel from the reference.
std::vector<float> exact_inputs(std::mt19937& random, size_t count) {
  std::vector<float> inputs(count);
  for (size_t i = 0; i < count; ++i) inputs[i] = (i % 32 == 5 ? 127 : static_cast<float>(random() % 255) - 127) / 64;
  return inputs;
}

class Matmul : public testing::TestWithParam<Kernel> {
 protected:
  const Kernel& kernel = GetParam();
  const FormatInfo& format = format_info(*kernel.format);
  std::mt19937 random{2};

  // A linear, or a gated linear with `weights` as its gate.
  Graph graph_for(size_t tokens, const std::vector<float>& inputs, const Tensor& weights, bool with_bias = false) {
    std::vector tensors{float_tensor("x.weight", tokens, inputs), weights};
    if (with_bias) tensors.push_back(float_tensor("w.bias", 1, random_floats(random, weights.rows, 1)));
    if (kernel.op == OpKind::kGatedLinear) {
      tensors.push_back(random_tensor(random, "up.weight", format.format, weights.rows, weights.columns, 0.2F));
    }
    return graph_of(tensors, [&](GraphBuilder& g, ValueId x) {
      if (kernel.op == OpKind::kLinear) return g.linear({x}, {"w", weights.rows});
      return g.gated_linear({x}, "w", {"up", weights.rows},
                            weights.rows % 2 == 0 ? Activation::kSilu : Activation::kGeluTanh);
    });
  }

  Tensor weights(size_t rows, size_t columns, std::optional<uint8_t> fill = std::nullopt) {
    return random_tensor(random, "w.weight", format.format, rows, columns, 0.2F, fill);
  }

  size_t some_tokens() const { return std::min<size_t>(kernel.max_rows, 9); }
};

TEST_P(Matmul, MatchesTheReferenceAtEverySize) {
  for (size_t rows = 1; rows <= 67; ++rows) {
    const size_t columns = format.is_float()
                               ? 1 + rows * 37 % 300
                               : format.block_weights * (1 + rows % (format.block_weights == 32 ? 11 : 3));
    const size_t tokens = 1 + rows % some_tokens();
    SCOPED_TRACE(fmt::format("{} x {}, {} tokens", rows, columns, tokens));
    const Graph graph =
        graph_for(tokens, exact_inputs(random, tokens * columns), weights(rows, columns), rows % 3 == 0);
    expect_close(run(graph, &kernel, tokens, tokens, 1 + rows % 7), run(graph, nullptr, tokens, tokens), 1e-5F);
  }
}

TEST_P(Matmul, ExtremeCodesDoNotOverflow) {
  std::vector<float> inputs(512, 127);
  std::fill_n(inputs.begin(), 256, -127);
  for (const uint8_t fill : {0x00, 0x7f, 0x80, 0xff}) {
    const Graph graph = graph_for(2, inputs, weights(16, 256, fill));
    expect_close(run(graph, &kernel, 2, 2), run(graph, nullptr, 2, 2), 1e-5F);
  }
}

TEST_P(Matmul, GivesATokenTheSameBitsInAnyCompany) {
  const size_t tokens = 300;
  const Graph graph = graph_for(tokens, random_floats(random, tokens * 512, 3), weights(83, 512), true);
  const std::vector<Kernel> rows = runnable_rows({kernel.op});
  const auto first_of_its_set = std::ranges::find_if(
      rows, [&](const Kernel& row) { return row.needs == kernel.needs && row.format == kernel.format; });
  EXPECT_EQ(run(graph, &kernel, tokens, std::min(tokens, kernel.max_rows), 2),
            run(graph, &*first_of_its_set, tokens, 1, 1));
}

TEST_P(Matmul, NeverHidesANonFiniteInput) {
  for (const float bad : {NAN, INFINITY}) {
    std::vector<float> inputs = random_floats(random, 2 * 256, 1);
    inputs[256 + 77] = bad;
    const std::vector<float> results = run(graph_for(2, inputs, weights(5, 256)), &kernel, 2, 2);
    for (size_t i = 0; i < 10; ++i) EXPECT_EQ(std::isfinite(results[i]), i < 5) << "at " << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Matmul, testing::ValuesIn(runnable_rows({OpKind::kLinear, OpKind::kGatedLinear})),
                         test_name);

class Linear : public Matmul {};

// An activation is rounded by at most half a step: 1/127 of its block's greatest, plus 2^-22 of its row's.
TEST_P(Linear, ErrorIsWithinTheRoundingOfEachBlock) {
  const size_t columns = 768;
  const Tensor matrix = weights(20, columns);
  const std::vector<float> decoded = read_floats(matrix);
  for (const float magnitude : {0.0F, 1e-20F, 1.0F, 1e5F}) {
    std::vector<float> inputs = random_floats(random, columns, magnitude);
    inputs[300] = 1000 * magnitude;
    const Graph graph = graph_for(1, inputs, matrix);
    const std::vector<float> actual = run(graph, &kernel, 1, 1);
    const std::vector<float> expected = run(graph, nullptr, 1, 1);
    for (size_t row = 0; row < matrix.rows; ++row) {
      double bound = 0;
      for (size_t column = 0; column < columns; ++column) {
        const double greatest = column / format.block_weights == 300 / format.block_weights ? inputs[300] : magnitude;
        bound += std::abs(decoded[row * columns + column]) * (greatest / 127 + inputs[300] * 0x1p-22) / 2;
      }
      EXPECT_NEAR(actual[row], expected[row], bound);
    }
  }
}

// Each buffer ends at a page that faults, and starts out as NaN.
TEST_P(Linear, StaysInsideItsBuffers) {
  const cpu::Routine routine = cpu::make_kernel_table().routines[kernel.id];
  std::vector<PageBuffer> buffers;
  const auto guarded = [&](size_t bytes) {
    const PageBuffer& buffer = buffers.emplace_back(round_up(bytes, system_page_bytes()));
    std::memset(buffer.data(), 0xff, buffer.size());
    return buffer.data() + buffer.size() - bytes;
  };
  const size_t columns = format.is_float() ? 259 : 256 + format.block_weights;
  ThreadPool threads(1);
  const cpu::PackedWeights packed(std::vector{weights(48, columns)}, threads, {});
  std::byte* tiles = guarded(3 * packed[0].tile_bytes);
  for (size_t i = 0; i < 3; ++i) std::memcpy(tiles + i * packed[0].tile_bytes, packed[0].tile(i), packed[0].tile_bytes);
  auto* row = reinterpret_cast<float*>(guarded(columns * sizeof(float)));
  std::ranges::copy(random_floats(random, columns, 1), row);

  for (size_t tokens = 1; tokens <= some_tokens(); ++tokens) {
    const cpu::MatmulInput input{guarded(round_up(routine.format->input_bytes(tokens, columns), 64)), tokens, columns};
    for (size_t token = 0; token < tokens; ++token) routine.format->prepare(row, token, input);
    auto* sums = reinterpret_cast<float*>(guarded(tokens * cpu::kTaskRows * sizeof(float)));
    routine.multiply({tiles, packed[0].tile_bytes, 3, input, 0, tokens, sums});
    for (size_t i = 0; i < 48; ++i) ASSERT_EQ(sums[(tokens - 1) * cpu::kTaskRows + i], sums[i]);  // false for NaN
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Linear, testing::ValuesIn(runnable_rows({OpKind::kLinear})), test_name);

// Each projection must get the input that was prepared for its own format, whichever others share the op.
TEST(MixedFormats, ShareOneOp) {
  std::mt19937 random(6);
  const Kernel any = runnable_rows({OpKind::kEmbed}).front();
  for (const FormatInfo& outer : weight_formats()) {
    for (const FormatInfo& inner : weight_formats()) {
      const std::vector tensors{float_tensor("x.weight", 5, exact_inputs(random, 5 * 256)),
                                random_tensor(random, "a.weight", outer.format, 35, 256, 0.2F),
                                random_tensor(random, "b.weight", inner.format, 35, 256, 0.2F),
                                random_tensor(random, "c.weight", outer.format, 7, 256, 0.2F)};
      for (size_t result = 0; result < 4; ++result) {
        const Graph graph = graph_of(tensors, [&](GraphBuilder& g, ValueId x) {
          const auto outs = g.linear<3>({x}, {{{"a", 35}, {"b", 35}, {"c", 7}}});
          return result < 3 ? outs[result] : g.gated_linear({x}, "a", {"b", 35}, Activation::kSilu);
        });
        expect_close(run(graph, &any, 5, 4), run(graph, nullptr, 5, 4), 1e-5F);
      }
    }
  }
}

class Embed : public testing::TestWithParam<Kernel> {};

TEST_P(Embed, TilesKeepEveryBitOfTheFile) {
  std::mt19937 random(3);
  for (const FormatInfo& format : weight_formats()) {
    const Tensor table = random_tensor(random, "x.weight", format.format, 700, format.is_float() ? 67 : 512, 1);
    const Graph graph = graph_of({table}, [](GraphBuilder&, ValueId x) { return x; });
    EXPECT_EQ(run(graph, &GetParam(), 700, 64), read_floats(table)) << format.name;
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Embed, testing::ValuesIn(runnable_rows({OpKind::kEmbed, OpKind::kSelectRows})),
                         test_name);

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
