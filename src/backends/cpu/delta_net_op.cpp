// A task takes one value head of one sequence through all its rows, from the convolution to the gated norm. Tasks share
// nothing, so the op is one pass over the threads.
#include <algorithm>
#include <array>

#include "backends/cpu/ops.h"
#include "base/arithmetic.h"
#include "base/error.h"

namespace tovrin::cpu {
namespace {

struct HeadScratch {
  float* inputs;
  float* weights;
  float* mixed;
  float* outs;
  size_t bytes;

  HeadScratch(Carver carver, const DeltaLayout& head)
      : inputs(carver.take<float>((head.taps - 1 + kDeltaTokens) * head.channels)),
        weights(carver.take<float>(head.taps * head.channels)),
        mixed(carver.take<float>(kDeltaTokens * head.channels)),
        outs(carver.take<float>(kDeltaTokens * head.padded_values)),
        bytes(carver.bytes()) {}
};

void prefetch(const float* first, size_t count) {
  for (size_t at = 0; at < count; at += kTileRows) __builtin_prefetch(first + at);
}

float softplus(float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(finite_or_nan(x)))); }

class HeadTask {
 public:
  HeadTask(const Workspace& work, const ops::DeltaNet& op, const Kernels& kernels, size_t head, size_t thread)
      : work_(work),
        op_(op),
        kernels_(kernels),
        head_(head),
        layout_(delta_layout(work.graph.recurrent_states[op.state])),
        scratch_(work.thread_scratch(thread), layout_),
        history_floats_((layout_.taps - 1) * layout_.channels) {
    const size_t key_heads = work.graph.recurrent_states[op.state].key_heads;
    const size_t query = head % key_heads * layout_.key_dim;
    const size_t keys = key_heads * layout_.key_dim;
    parts_ = {{{query, layout_.key_dim, layout_.padded_keys},
               {keys + query, layout_.key_dim, layout_.padded_keys},
               {2 * keys + head * layout_.value_dim, layout_.value_dim, layout_.padded_values}}};
  }

  // The rows up to each slot are worked on in that slot, starting from the one before.
  void run(const Batch& batch, size_t row, size_t end_row) const {
    const Sequence& sequence = *batch.rows[row].sequence;
    const float* from = work_.memory.start_slot(op_.state, sequence);
    if (from != nullptr) from += head_ * layout_.floats;
    prefetch_small_arrays(from, work_.memory.slot_after(op_.state, sequence, batch.rows[row].position));
    gather_weights();
    while (row < end_row) {
      float* to = nullptr;
      size_t end = row;
      while (to == nullptr && end < end_row)
        to = work_.memory.slot_after(op_.state, sequence, batch.rows[end++].position);
      TOVRIN_ASSERT(to != nullptr);
      to += head_ * layout_.floats;
      if (from == nullptr) {
        std::fill_n(to, layout_.floats, 0.0F);
        from = to;
      }
      for (; row < end; from = to) {
        const size_t tokens = std::min(kDeltaTokens, end - row);
        advance(row, tokens, end_row, from, to);
        row += tokens;
      }
    }
  }

 private:
  // The head's q, k or v among the op's channels.
  struct Part {
    size_t first;
    size_t count;
    size_t padded;
  };

  // In decoding these all come from memory, and would otherwise be waited for one after another.
  void prefetch_small_arrays(const float* from, const float* first_slot) const {
    for (const Part& part : parts_) {
      prefetch(work_.memory.vector(op_.convolution) + part.first * layout_.taps, part.count * layout_.taps);
    }
    const size_t count = layout_.floats - layout_.key_at;
    if (from != nullptr) prefetch(from + layout_.key_at, count);
    if (first_slot != nullptr) prefetch(first_slot + head_ * layout_.floats + layout_.key_at, count);
  }

  void gather_weights() const {
    float* to = scratch_.weights;
    for (size_t tap = 0; tap < layout_.taps; ++tap) {
      for (const Part& part : parts_) {
        const float* from = work_.memory.vector(op_.convolution) + part.first * layout_.taps + tap;
        for (size_t i = 0; i < part.count; ++i) to[i] = from[i * layout_.taps];
        to = std::fill_n(to + part.count, part.padded - part.count, 0.0F);
      }
    }
  }

  void advance(size_t first_row, size_t tokens, size_t end_row, const float* from, float* to) const {
    const HostMemory& memory = work_.memory;
    const float log_decay = finite_or_nan(memory.vector(op_.decay)[head_]);
    std::array<float, kDeltaTokens> decays;
    std::array<float, kDeltaTokens> rates;
    float* input = std::copy_n(from + layout_.history_at, history_floats_, scratch_.inputs);
    for (size_t t = 0; t < tokens; ++t) {
      for (const Part& part : parts_) {
        input = std::copy_n(memory.row(op_.qkv, first_row + t) + part.first, part.count, input);
        input = std::fill_n(input, part.padded - part.count, 0.0F);
      }
    }
    std::copy(input - history_floats_, input, to + layout_.history_at);
    for (size_t t = 0; t < tokens; ++t) {
      const float alpha = memory.row(op_.alpha, first_row + t)[head_] + memory.vector(op_.alpha_bias)[head_];
      decays[t] = std::exp(log_decay * softplus(alpha));
      rates[t] = sigmoid(memory.row(op_.beta, first_row + t)[head_]);
    }

    const size_t at = head_ * layout_.value_dim;
    const auto next_inputs = [&](const Part& part) -> UpcomingRows {
      const size_t rows = std::min(tokens, end_row - first_row - tokens);
      return {memory.row(op_.qkv, first_row + tokens) + part.first, work_.width(op_.qkv), rows, part.count};
    };
    const auto own_part = [&](ValueId value) -> UpcomingRows {
      return {memory.row(value, first_row) + at, work_.width(value), tokens, layout_.value_dim};
    };
    const std::array upcoming{next_inputs(parts_[0]), next_inputs(parts_[1]), next_inputs(parts_[2]), own_part(op_.z),
                              own_part(op_.out)};
    kernels_.advance_delta_net({.head = layout_,
                                .tokens = tokens,
                                .inputs = scratch_.inputs,
                                .weights = scratch_.weights,
                                .decays = decays.data(),
                                .rates = rates.data(),
                                .epsilon = ops::DeltaNet::kL2Epsilon,
                                .from = from,
                                .to = to,
                                .mixed = scratch_.mixed,
                                .outs = scratch_.outs,
                                .upcoming = upcoming.data(),
                                .upcoming_count = upcoming.size()});

    for (size_t t = 0; t < tokens; ++t) {
      float* out = scratch_.outs + t * layout_.padded_values;
      kernels_.silu_gate(memory.row(op_.z, first_row + t) + at,
                         work_.normed(kernels_, op_.norm, out, layout_.value_dim, out), layout_.value_dim,
                         memory.row(op_.out, first_row + t) + at);
    }
  }

  const Workspace& work_;
  const ops::DeltaNet& op_;
  const Kernels& kernels_;
  size_t head_;
  DeltaLayout layout_;
  HeadScratch scratch_;
  size_t history_floats_;
  std::array<Part, 3> parts_{};
};

}  // namespace

DeltaLayout delta_layout(const DeltaNetSettings& state) {
  const size_t padded_keys = round_up(state.key_dim, kTileRows);
  const size_t padded_values = round_up(state.value_dim, kStripColumns);
  const size_t channels = 2 * padded_keys + padded_values;
  const size_t key_at = state.key_dim * padded_values;
  const size_t scale_at = key_at + padded_keys + padded_values;
  return {.key_dim = state.key_dim,
          .value_dim = state.value_dim,
          .taps = state.taps,
          .padded_keys = padded_keys,
          .padded_values = padded_values,
          .channels = channels,
          .key_at = key_at,
          .update_at = key_at + padded_keys,
          .scale_at = scale_at,
          .history_at = scale_at + kTileRows,
          .floats = scale_at + kTileRows + (state.taps - 1) * channels};
}

ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::DeltaNet& op) {
  Carver shared;
  shared.take<size_t>(limits.batch + 1);
  return {shared.bytes(), HeadScratch(Carver(), delta_layout(graph.recurrent_states[op.state])).bytes};
}

void run(Workspace& work, const Batch& batch, const ops::DeltaNet& op) {
  auto* first_rows = work.shared_scratch().take<size_t>(batch.rows.size() + 1);
  size_t sequences = 0;
  for (size_t row = 0; row < batch.rows.size(); ++row) {
    if (row == 0 || batch.rows[row].sequence != batch.rows[row - 1].sequence) first_rows[sequences++] = row;
  }
  first_rows[sequences] = batch.rows.size();

  // Neighbouring tasks are different sequences, so that any run of them has its share of a long prompt.
  const Kernels& kernels = *work.routine(OpKind::kDeltaNet, batch.rows.size()).kernels;
  work.threads.for_each(sequences * work.graph.recurrent_states[op.state].value_heads, [&](size_t task, size_t thread) {
    const size_t sequence = task % sequences;
    HeadTask(work, op, kernels, task / sequences, thread).run(batch, first_rows[sequence], first_rows[sequence + 1]);
  });
}

}  // namespace tovrin::cpu
