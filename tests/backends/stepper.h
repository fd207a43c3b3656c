// Runs a graph step by step, with several sequences and recurrent state.
#pragma once

#include <deque>

#include "backends/kernel_test_support.h"

namespace tovrin::test {

inline constexpr WeightFormat kF16 = WeightFormat::F16;
inline constexpr WeightFormat kQ8 = WeightFormat::Q8_0;

// Sequence s reads the tokens s, s + 1, s + 2 and so on. `kernel` runs what it can, and others of its instruction set
// the rest. Without one, the reference back end runs everything.
class Stepper {
 public:
  Stepper(const Graph& graph, const Kernel* kernel, size_t context, size_t sequences = 1, size_t threads = 3)
      : graph_(graph),
        plan_(make_plan(graph, backend_for(kernel, threads),
                        {.limits = {context, context * sequences, context * sequences, sequences, kSnapshots}})),
        pools_(plan_.pools.begin(), plan_.pools.end()),
        slots_({.pages = plan_.slots}) {
    if (kernel != nullptr) plan_.kernels.chosen.insert(plan_.kernels.chosen.begin(), *kernel);
    plan_.device.prefers_one_stream = threads % 2 == 0;  // so that any machine tests both layouts
    executor_ = backend_for(kernel, threads).load(graph, plan_, {});
    for (size_t s = 0; s < sequences; ++s) {
      sequences_.emplace_back(pools_, context, kSnapshots, plan_.slots > 0 ? &slots_ : nullptr);
    }
  }

  Sequence& sequence(size_t s) { return sequences_[s]; }

  // Takes `counts[s]` tokens of sequence s, and returns their rows in that order.
  std::vector<float> step(const std::vector<size_t>& counts) {
    Batch batch;
    for (size_t s = 0; s < counts.size(); ++s) {
      sequences_[s].reserve(counts[s]);
      for (size_t position = sequences_[s].length(); position < sequences_[s].length() + counts[s]; ++position) {
        batch.outputs.push_back(batch.rows.size());
        batch.rows.push_back({static_cast<Token>(s + position), position, &sequences_[s]});
      }
    }
    executor_->run(batch, graph_.ops);
    for (size_t s = 0; s < counts.size(); ++s) sequences_[s].commit(counts[s]);
    const std::span<const float> rows = executor_->read(batch, graph_.logits);
    return {rows.begin(), rows.end()};
  }

  // The rest of one sequence, alone and `batch` tokens at a time.
  std::vector<float> finish(size_t batch, size_t s = 0) {
    std::vector<float> rows;
    std::vector<size_t> counts(s + 1);
    while ((counts[s] = std::min(batch, plan_.limits.context - sequences_[s].length())) > 0) {
      std::ranges::copy(step(counts), std::back_inserter(rows));
    }
    return rows;
  }

 private:
  static constexpr size_t kSnapshots = 4;

  const Graph& graph_;
  Plan plan_;
  std::unique_ptr<Executor> executor_;
  std::vector<PagePool> pools_;
  PagePool slots_;
  std::deque<Sequence> sequences_;
};

// Three sequences that share ragged steps get the bits that each gets alone. The graph needs 72 tokens.
inline void expect_sequences_are_independent(const Graph& graph, const Kernel& kernel) {
  const size_t width = graph.values[graph.logits].width;
  Stepper together(graph, &kernel, 70, 3);
  std::vector<std::vector<float>> rows(3);
  for (const std::vector<size_t>& counts : {std::vector<size_t>{1, 40, 0}, {1, 1, 1}, {66, 0, 5}, {2, 29, 64}}) {
    const std::vector<float> step = together.step(counts);
    const float* next = step.data();
    for (size_t s = 0; s < 3; next += counts[s++] * width)
      rows[s].insert(rows[s].end(), next, next + counts[s] * width);
  }
  Stepper alone(graph, &kernel, 70, 3, 1);
  for (size_t s = 0; s < 3; ++s) EXPECT_EQ(rows[s], alone.finish(70, s)) << "sequence " << s;
}

// One letter for each row: '.' if it is all finite, and 'x' if not.
inline std::string damage_by_row(const std::vector<float>& values, size_t rows) {
  std::string damage(rows, '.');
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) damage[i / (values.size() / rows)] = 'x';
  }
  return damage;
}

// Every float of `tensor`, but with `value` at one place.
inline Tensor with_element(const Tensor& tensor, size_t row, size_t column, float value) {
  std::vector<float> floats = read_floats(tensor);
  floats[row * tensor.columns + column] = value;
  return float_tensor(tensor.name, tensor.rows, floats);
}

}  // namespace tovrin::test
