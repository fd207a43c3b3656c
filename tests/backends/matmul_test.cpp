// Every matrix kernel that this machine can run, against the reference back end.
#include "backends/cpu/weights.h"
#include "backends/kernel_test_support.h"

namespace tovrin::test {
namespace {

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

// One row stands for all of its op and format, which then share the weights and the reference's results.
class MatmulFamily : public Matmul {};

std::vector<Kernel> one_row_a_family() {
  std::vector<Kernel> rows = runnable_rows({OpKind::kLinear, OpKind::kGatedLinear});
  std::erase_if(rows, [](const Kernel& row) { return row.needs != 0 || row.max_rows != SIZE_MAX; });
  return rows;
}

TEST_P(MatmulFamily, MatchesTheReferenceAtEverySize) {
  std::vector<Kernel> family = runnable_rows({kernel.op});
  std::erase_if(family, [&](const Kernel& row) { return row.format != kernel.format; });
  for (size_t rows = 1; rows <= 67; ++rows) {
    const size_t columns = format.is_float()
                               ? 1 + rows * 37 % 300
                               : format.block_weights * (1 + rows % (format.block_weights == 32 ? 11 : 3));
    // The fewest rows get the most tokens, so that some result shows the size of the terms without cancelling.
    const size_t tokens = some_tokens() - (rows - 1) % some_tokens();
    SCOPED_TRACE(fmt::format("{} x {}, {} tokens", rows, columns, tokens));
    const Graph graph =
        graph_for(tokens, exact_inputs(random, tokens * columns, format.format), weights(rows, columns), rows % 3 == 0);
    const std::vector<float> expected = run(graph, nullptr, tokens, tokens);
    for (const Kernel& row : family) {
      SCOPED_TRACE(row.name);
      expect_close(run(graph, &row, tokens, std::min(tokens, row.max_rows), 1 + rows % 7), expected, 1e-5F);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Table, MatmulFamily, testing::ValuesIn(one_row_a_family()), test_name);

TEST_P(Matmul, ExtremeCodesDoNotOverflow) {
  std::vector<float> inputs = widens_inputs(format.format) ? exact_inputs(random, 512) : std::vector<float>(512, 127);
  for (size_t i = 0; i < 256; ++i) inputs[i] = -inputs[i];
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

// Inputs of one magnitude with their weights' signs give the greatest sums. They all round alike, by under 1/94.
TEST_P(Linear, TheGreatestSumsDoNotOverflow) {
  for (int fill = 0; fill < 256; fill += fill < 240 ? 15 : 5) {
    const Tensor matrix = weights(1, 256, fill);
    std::vector<float> inputs = read_floats(matrix);
    for (size_t i = 0; i < 256; ++i) inputs.push_back(-(inputs[i] = std::copysign(3.0F, inputs[i])));
    const Graph graph = graph_for(2, inputs, matrix);
    expect_close(run(graph, &kernel, 2, 2, 1), run(graph, nullptr, 2, 2),
                 widens_inputs(format.format) ? 1.0F / 94 : 1e-5F);
  }
}

// An activation is rounded by at most half a step: 1/127 of its block's greatest, plus 2^-22 of its row's. Where steps
// can widen, the first is up to 2.7 times as much, and the second 2^-18.
TEST_P(Linear, ErrorIsWithinTheRoundingOfEachBlock) {
  const size_t columns = 768;
  const size_t input_block = format.is_gguf() ? format.block_weights : widens_inputs(format.format) ? 64 : 32;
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
        const double greatest = column / input_block == 300 / input_block ? inputs[300] : magnitude;
        bound += std::abs(decoded[row * columns + column]) *
                 (widens_inputs(format.format) ? greatest * 2.7 / 127 + inputs[300] * 0x1p-18
                                               : greatest / 127 + inputs[300] * 0x1p-22) /
                 2;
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

class EncoderLinear : public Matmul {};

std::vector<Kernel> rows_for_many_floats() {
  std::vector<Kernel> rows = runnable_rows({OpKind::kLinear});
  std::erase_if(rows,
                [](const Kernel& row) { return row.max_rows != SIZE_MAX || !format_info(*row.format).is_float(); });
  return rows;
}

// Inputs far smaller or larger than the weights, with an outlier, are the hard case for the loop with triples.
TEST_P(EncoderLinear, MatchesTheReferenceAtEverySizeAndScale) {
  for (size_t rows = 16; rows <= 83; ++rows) {
    const size_t columns = 1 + rows * 37 % 600;
    const size_t tokens = 20 + rows % 9;
    SCOPED_TRACE(fmt::format("{} x {}, {} tokens", rows, columns, tokens));
    std::vector<float> inputs = random_floats(random, tokens * columns, rows % 2 == 0 ? 1e-6F : 1e6F);
    if (rows % 3 == 0) inputs[0] *= 1000;
    Graph graph = graph_for(tokens, inputs, weights(rows, columns));
    const std::vector<float> expected = run(graph, nullptr, tokens, tokens);
    graph.is_encoder = true;
    const std::vector<float> found = run(graph, &kernel, tokens, tokens, 1);
    expect_close(found, expected, 1e-5F);
    EXPECT_EQ(run(graph, &kernel, tokens, tokens, 3), found);
  }
}

INSTANTIATE_TEST_SUITE_P(Table, EncoderLinear, testing::ValuesIn(rows_for_many_floats()), test_name);

// Each projection must get the input that was prepared for its own format, whichever others share the op.
TEST(MixedFormats, ShareOneOp) {
  std::mt19937 random(6);
  const Kernel any = runnable_rows({OpKind::kEmbed}).front();
  for (const FormatInfo& outer : weight_formats()) {
    for (const FormatInfo& inner : weight_formats()) {
      SCOPED_TRACE(fmt::format("{} and {}", outer.name, inner.name));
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

}  // namespace
}  // namespace tovrin::test
