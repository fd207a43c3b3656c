// Runs rows of the CPU's kernel table, and the reference back end that they are held against.
#pragma once

#include <algorithm>
#include <array>
#include <map>

#include "backends/backend.h"
#include "backends/cpu/kernel_table.h"
#include "base/arithmetic.h"
#include "graph/builder.h"
#include "plan/planner.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {

// The CPU with no more than the instruction set of `kernel`, or the reference if there is none. Each is opened once,
// since that takes longer than most tests' arithmetic.
inline const Backend& backend_for(const Kernel* kernel, size_t threads) {
  static std::map<std::pair<std::string, size_t>, std::unique_ptr<Backend>> opened;
  const std::string set = kernel != nullptr ? kernel->name.substr(0, kernel->name.find(' ')) : "";
  std::unique_ptr<Backend>& backend = opened[{set, threads}];
  if (!backend)
    backend = open_backend({.device = set.empty() ? "reference" : "cpu", .cpu_isa = set, .threads = threads});
  return *backend;
}

inline std::vector<Kernel> runnable_rows(std::initializer_list<OpKind> kinds) {
  static const auto backend = open_backend({.device = "cpu"});
  std::vector<Kernel> rows;
  std::ranges::copy_if(backend->kernels(), std::back_inserter(rows), [&](const Kernel& row) {
    return (row.needs & ~backend->profile().features) == 0 && std::ranges::count(kinds, row.op) > 0;
  });
  return rows;
}

inline std::string test_name(const testing::TestParamInfo<Kernel>& info) {
  std::string name = info.param.name;
  std::ranges::replace_if(name, [](char c) { return c == ' ' || c == '-'; }, '_');
  return name;
}

// Runs a graph on the tokens 0, 1, 2 and so on, `batch` at a time, with `kernel` first or else on the reference.
inline std::vector<float> run(const Graph& graph, const Kernel* kernel, size_t tokens, size_t batch_size,
                              size_t threads = 3) {
  const Backend& backend = backend_for(kernel, threads);
  Plan plan = make_plan(graph, backend, {.limits = {tokens, batch_size, batch_size, 1}});
  plan.device.prefers_one_stream = threads % 2 == 0;  // so that any machine tests both layouts
  plan.device.has_spare_adders = true;
  if (kernel != nullptr) plan.kernels.chosen.insert(plan.kernels.chosen.begin(), *kernel);
  const auto executor = backend.load(graph, plan, {});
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

inline void expect_close(const std::vector<float>& actual, const std::vector<float>& expected, float relative_error) {
  ASSERT_EQ(actual.size(), expected.size());
  float greatest = 0;
  for (const float value : expected) greatest = std::max(greatest, std::abs(value));
  for (size_t i = 0; i < actual.size(); ++i)
    ASSERT_NEAR(actual[i], expected[i], relative_error * greatest) << "at " << i;
}

// Whether large neighbours can widen the step of a format's 8-bit inputs. See InputRounding.
inline bool widens_inputs(WeightFormat format) {
  using enum WeightFormat;
  return std::ranges::count(
             std::array{Q5_1, Q5_K, IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS, IQ4_NL, IQ4_XS, A4_64, A4_64H, A4_128}, format) >
         0;
}

// Rows that 8-bit codes hold exactly, so that only fp32 rounding separates a quantised kernel from the reference.
// Without a format, they suit any.
inline std::vector<float> exact_inputs(std::mt19937& random, size_t count, std::optional<WeightFormat> format = {}) {
  const int most = format && !widens_inputs(*format) ? 127 : 40;
  std::vector<float> inputs(count);
  for (size_t i = 0; i < count; ++i) {
    const int code = static_cast<int>(random() % (2 * most + 1)) - most;
    inputs[i] = static_cast<float>(i % 32 == 5 ? 127 : i % 32 == 4 && most < 127 ? -std::abs(code) : code) / 64;
  }
  return inputs;
}

}  // namespace tovrin::test
