#include <algorithm>

#include "backends/reference/executor.h"
#include "backends/reference/functions.h"

namespace tovrin::reference {
namespace {

// How many experts come before this one. NaN counts as the least score, so no two experts have the same rank.
size_t rank_of(std::span<const float> scores, size_t expert) {
  const auto score = [&](size_t i) { return std::isnan(scores[i]) ? -INFINITY : scores[i]; };
  size_t rank = 0;
  for (size_t other = 0; other < scores.size(); ++other) {
    if (score(other) > score(expert) || (score(other) == score(expert) && other < expert)) ++rank;
  }
  return rank;
}

}  // namespace

void ReferenceExecutor::run(const Batch& batch, const ops::Route& op) {
  for (size_t r = 0; r < batch.count(graph_.values[op.scores].rows); ++r) {
    const std::span<const float> scores = row(op.scores, r);
    const std::span<double> shares = std::span(sums_).first(scores.size());
    std::ranges::copy(scores, shares.begin());
    softmax(shares);

    const std::span<float> out = row(op.out, r);
    double kept = 0;
    for (size_t expert = 0, at = 0; expert < scores.size(); ++expert) {
      if (rank_of(scores, expert) >= op.used) continue;
      out[at] = static_cast<float>(expert);
      kept += shares[expert];
      at += 2;
    }
    for (size_t at = 0; at < out.size(); at += 2) {
      const auto expert = static_cast<size_t>(out[at]);
      const double scale = op.scales ? memory_.vector(*op.scales)[expert] : 1;
      out[at + 1] = static_cast<float>(shares[expert] / (op.normalize ? kept : 1) * scale);
    }
  }
}

double ReferenceExecutor::multiply(MatrixId matrix, size_t row, std::span<const float> x) {
  const std::span<float> weights = std::span(line_).first(x.size());
  decode_row(matrix, row, weights);
  double sum = 0;
  for (size_t i = 0; i < x.size(); ++i) sum += double{weights[i]} * x[i];
  return sum;
}

void ReferenceExecutor::run(const Batch& batch, const ops::Experts& op) {
  const size_t rows = evaluate(batch, op.input);
  const size_t width = graph_.values[op.out].width;
  const std::span<float> hidden = std::span(hidden_).first(graph_.matrices[op.down].columns);
  const std::span<double> sums = std::span(sums_).first(width);
  for (size_t r = 0; r < rows; ++r) {
    const std::span<const float> x = std::span(inputs_).subspan(r * width, width);
    const std::span<const float> choices = row(op.choices, r);
    std::ranges::fill(sums, 0);
    for (size_t at = 0; at < choices.size(); at += 2) {
      const auto expert = static_cast<size_t>(choices[at]);
      for (size_t i = 0; i < hidden.size(); ++i) {
        const size_t feature = expert * hidden.size() + i;
        hidden[i] =
            static_cast<float>(activate(op.activation, multiply(op.gate, feature, x)) * multiply(op.up, feature, x));
      }
      for (size_t i = 0; i < width; ++i) sums[i] += choices[at + 1] * multiply(op.down, expert * width + i, hidden);
    }
    for (size_t i = 0; i < width; ++i) {
      if (op.shared) sums[i] += sigmoid(row(op.shared->gate, r)[0]) * row(op.shared->value, r)[i];
      row(op.out, r)[i] = static_cast<float>(sums[i]);
    }
  }
}

}  // namespace tovrin::reference
