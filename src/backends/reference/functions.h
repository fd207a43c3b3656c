// The scalar functions that ops are made of. None turns infinity into something that looks like an answer.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "graph/graph.h"

namespace tovrin::reference {

inline double finite_or_nan(double x) { return std::isfinite(x) ? x : NAN; }
inline double sigmoid(double x) { return 1 / (1 + std::exp(-finite_or_nan(x))); }
inline double silu(double x) { return x / (1 + std::exp(-x)); }
inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(finite_or_nan(x)))); }

inline double activate(Activation activation, double x) {
  if (activation == Activation::kSilu) return silu(x);
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

inline void softmax(std::span<double> scores) {
  const double greatest = *std::ranges::max_element(scores);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(finite_or_nan(score) - greatest);
  for (double& score : scores) score /= sum;
}

}  // namespace tovrin::reference
