#include <algorithm>

#include "backends/reference/executor.h"
#include "backends/reference/functions.h"
#include "base/arithmetic.h"
#include "graph/rope.h"

namespace tovrin::reference {
namespace {

// A short last block is filled up with zeros.
size_t padded_dim(const FormatInfo& format, size_t head_dim) { return round_up(head_dim, format.block_weights); }

size_t head_bytes(WeightFormat format, size_t head_dim) {
  return format_info(format).row_bytes(padded_dim(format_info(format), head_dim));
}

void turn(std::span<float> head, std::span<const float> cosines, std::span<const float> sines) {
  const size_t pairs = cosines.size();
  for (size_t i = 0; i < pairs; ++i) {
    const double a = head[i];
    const double b = head[pairs + i];
    head[i] = static_cast<float>(a * cosines[i] - b * sines[i]);
    head[pairs + i] = static_cast<float>(a * sines[i] + b * cosines[i]);
  }
}

}  // namespace

size_t ReferenceExecutor::position_bytes(const AttentionState& state) {
  return state.kv_heads *
         (head_bytes(state.key_format, state.head_dim) + head_bytes(state.value_format, state.head_dim));
}

ReferenceExecutor::CachedHead ReferenceExecutor::cached(StateId state, const Sequence& sequence, size_t position,
                                                        Cached part, size_t kv_head) {
  const AttentionState& shape = graph_.states[state];
  const FormatInfo& format = format_info(part == Cached::kKey ? shape.key_format : shape.value_format);
  size_t offset = position % kPageTokens * position_bytes(shape) + kv_head * head_bytes(format.format, shape.head_dim);
  if (part == Cached::kValue) offset += shape.kv_heads * head_bytes(shape.key_format, shape.head_dim);
  return {format, memory_.page(state, sequence, position) + offset,
          std::span(line_).first(padded_dim(format, shape.head_dim))};
}

void ReferenceExecutor::run(const Batch& batch, const ops::RopeStore& op) {
  const Rope& rope = graph_.ropes[op.rope];
  const size_t pairs = rope.frequencies.size();
  const AttentionState& state = graph_.states[op.state];
  const auto norm_and_turn = [&](const std::optional<Norm>& norm, std::span<float> head) {
    apply(norm, head);
    turn(head, std::span(turns_).first(pairs), std::span(turns_).subspan(pairs, pairs));
  };

  const RowSet rows = graph_.values[op.q].rows;
  for (size_t r = 0; r < batch.count(rows); ++r) {
    rope_turns(rope, batch.row(rows, r).position, turns_.data());
    const std::span<float> queries = row(op.out, r);
    std::ranges::copy(row(op.q, r), queries.begin());
    for (size_t at = 0; at < queries.size(); at += state.head_dim) {
      norm_and_turn(op.q_norm, queries.subspan(at, state.head_dim));
    }

    for (size_t kv_head = 0; op.k && kv_head < state.kv_heads; ++kv_head) {
      for (const Cached part : {Cached::kKey, Cached::kValue}) {
        const CachedHead head =
            cached(op.state, *batch.row(rows, r).sequence, batch.row(rows, r).position, part, kv_head);
        std::ranges::fill(head.floats, 0);
        std::copy_n(&row(part == Cached::kKey ? *op.k : *op.v, r)[kv_head * state.head_dim], state.head_dim,
                    head.floats.begin());
        if (part == Cached::kKey) norm_and_turn(op.k_norm, head.floats.first(state.head_dim));
        if (part == Cached::kValue && op.norms_values) {
          const double scale = inverse_rms(head.floats.first(state.head_dim), op.k_norm->epsilon);
          for (float& element : head.floats) element = static_cast<float>(element * scale);
        }
        head.format.encode(head.floats, head.blocks);
      }
    }
  }
}

void ReferenceExecutor::run(const Batch& batch, const ops::Attention& op) {
  const AttentionState& state = graph_.states[op.state];
  const size_t heads = graph_.values[op.q].width / state.head_dim;
  const std::span<double> sums = std::span(sums_).first(state.head_dim);
  const RowSet rows = graph_.values[op.q].rows;
  for (size_t r = 0; r < batch.count(rows); ++r) {
    const size_t first = first_visible(batch.row(rows, r).position, graph_.windows[state.pool]);
    const std::span<double> weights = std::span(weights_).first(batch.row(rows, r).last_visible() + 1 - first);

    for (size_t head = 0; head < heads; ++head) {
      const auto load = [&](Cached part, size_t j) {
        const CachedHead stored =
            cached(op.state, *batch.row(rows, r).sequence, first + j, part, head / (heads / state.kv_heads));
        stored.format.decode(stored.blocks, stored.floats);
        return stored.floats.data();
      };
      const size_t at = head * state.head_dim;
      const float* query = &row(op.q, r)[at];
      for (size_t j = 0; j < weights.size(); ++j) {
        const float* key = load(Cached::kKey, j);
        weights[j] = 0;
        for (size_t i = 0; i < state.head_dim; ++i) weights[j] += double{query[i]} * key[i] * op.scale;
      }
      softmax(weights);

      std::ranges::fill(sums, 0);
      for (size_t j = 0; j < weights.size(); ++j) {
        const float* value = load(Cached::kValue, j);
        for (size_t i = 0; i < state.head_dim; ++i) sums[i] += weights[j] * value[i];
      }
      for (size_t i = 0; i < state.head_dim; ++i) {
        row(op.out, r)[at + i] = static_cast<float>(sums[i] * (op.gate ? sigmoid(row(*op.gate, r)[at + i]) : 1));
      }
    }
  }
}

}  // namespace tovrin::reference
