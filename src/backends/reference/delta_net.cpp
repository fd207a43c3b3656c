// A layer's state is S as [value head][key_dim][value_dim], then the history as [taps - 1][channel], oldest first.
#include <algorithm>

#include "backends/reference/executor.h"
#include "backends/reference/functions.h"

namespace tovrin::reference {
namespace {

double inverse_length(std::span<const float> x) {
  double squares = 0;
  for (const double element : x) squares += element * element;
  return 1 / std::sqrt(squares + ops::DeltaNet::kL2Epsilon);
}

}  // namespace

size_t ReferenceExecutor::state_floats(const DeltaNetSettings& state) {
  return state.value_heads * state.key_dim * state.value_dim + (state.taps - 1) * state.channels();
}

void ReferenceExecutor::convolve(const ops::DeltaNet& op, size_t r, std::span<float> history) {
  const size_t taps = graph_.recurrent_states[op.state].taps;
  const std::span<const float> in = row(op.qkv, r);
  for (size_t channel = 0; channel < in.size(); ++channel) {
    const float* weights = memory_.vector(op.convolution) + channel * taps;
    const auto input = [&](size_t tap) { return tap + 1 < taps ? history[tap * in.size() + channel] : in[channel]; };
    double sum = 0;
    for (size_t tap = 0; tap < taps; ++tap) sum += double{weights[tap]} * input(tap);
    hidden_[channel] = static_cast<float>(silu(sum));
    for (size_t tap = 0; tap + 1 < taps; ++tap) history[tap * in.size() + channel] = input(tap + 1);
  }
}

void ReferenceExecutor::update_head(const ops::DeltaNet& op, size_t r, size_t head, std::span<float> matrix) {
  const auto [key_heads, value_heads, key_dim, value_dim, taps] = graph_.recurrent_states[op.state];
  const std::span<const float> mixed = hidden_;
  const std::span<const float> q = mixed.subspan(head % key_heads * key_dim, key_dim);
  const std::span<const float> k = mixed.subspan((key_heads + head % key_heads) * key_dim, key_dim);
  const std::span<const float> v = mixed.subspan(2 * key_heads * key_dim + head * value_dim, value_dim);
  const double q_scale = inverse_length(q) / std::sqrt(static_cast<double>(key_dim));
  const double k_scale = inverse_length(k);
  const double interval = softplus(double{row(op.alpha, r)[head]} + memory_.vector(op.alpha_bias)[head]);
  const double decay = std::exp(finite_or_nan(memory_.vector(op.decay)[head]) * interval);
  const double beta = sigmoid(row(op.beta, r)[head]);

  const std::span<float> out = row(op.out, r).subspan(head * value_dim, value_dim);
  for (size_t j = 0; j < value_dim; ++j) {
    double recalled = 0;
    for (size_t i = 0; i < key_dim; ++i) recalled += decay * matrix[i * value_dim + j] * k[i] * k_scale;
    const double delta = beta * (v[j] - recalled);
    double sum = 0;
    for (size_t i = 0; i < key_dim; ++i) {
      float& cell = matrix[i * value_dim + j];
      cell = static_cast<float>(decay * cell + k[i] * k_scale * delta);
      sum += double{cell} * q[i] * q_scale;
    }
    out[j] = static_cast<float>(sum);
  }
  apply(op.norm, out);
  for (size_t j = 0; j < value_dim; ++j) out[j] = static_cast<float>(out[j] * silu(row(op.z, r)[head * value_dim + j]));
}

void ReferenceExecutor::run(const Batch& batch, const ops::DeltaNet& op) {
  const DeltaNetSettings& shape = graph_.recurrent_states[op.state];
  const size_t head_floats = shape.key_dim * shape.value_dim;
  const std::span<float> state = std::span(recurrent_).first(state_floats(shape));
  for (size_t r = 0; r < batch.rows.size(); ++r) {
    const Sequence& sequence = *batch.rows[r].sequence;
    if (batch.rows[r].position == sequence.length()) {
      std::ranges::fill(state, 0);
      if (const float* start = memory_.start_slot(op.state, sequence)) std::copy_n(start, state.size(), state.begin());
    }
    convolve(op, r, state.subspan(shape.value_heads * head_floats));
    for (size_t head = 0; head < shape.value_heads; ++head) {
      update_head(op, r, head, state.subspan(head * head_floats, head_floats));
    }
    if (float* saved = memory_.slot_after(op.state, sequence, batch.rows[r].position)) std::ranges::copy(state, saved);
  }
}

}  // namespace tovrin::reference
