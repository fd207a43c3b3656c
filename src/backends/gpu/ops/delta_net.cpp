#include <algorithm>
#include <bit>

#include "backends/gpu/ops/ops.h"
#include "base/arithmetic.h"

namespace tovrin::gpu {
namespace {

// A thread keeps from 4 to 64 floats of a column.
std::vector<Shape> recurrence_shapes(const Recorder& r, const DeltaNetSettings& state) {
  const size_t quads = std::bit_ceil(ceil_div(state.key_dim, 4));
  std::vector<Shape> shapes;
  for (const size_t held : {4, 2, 1, 8}) {
    const size_t lanes = std::max({size_t{1}, quads / 16, std::min<size_t>(quads / held, r.subgroup())});
    for (const uint32_t threads : {128U, 64U, 256U})
      shapes.push_back({.threads = r.threads(std::max(threads, u32(lanes))), .lanes = u32(lanes)});
  }
  return shapes;
}

}  // namespace

void record_delta_net(Recorder& r, const ops::DeltaNet& op) {
  const DeltaNetSettings& state = r.graph.recurrent_states[op.state];
  const size_t rows = r.step.rows;
  r.use_kernel(OpKind::kDeltaNet, {}, rows);
  const Region mixed = r.scratch(rows * round_up(state.channels(), 4));
  const Region rates = r.scratch(rows * state.value_heads * 2);
  const Region recalled = r.scratch(rows * state.value_heads * state.value_dim);
  const Buffer* slots = r.memory.slots[op.state].get();

  DeltaArguments arguments{.qkv = r.in(op.qkv),
                           .alpha = r.in(op.alpha),
                           .beta = r.in(op.beta),
                           .convolution = r.vector(op.convolution),
                           .decay = r.vector(op.decay),
                           .alpha_bias = r.vector(op.alpha_bias),
                           .gain = r.vector(op.norm.gain),
                           .epsilon = op.norm.epsilon,
                           .rows = r.in_step(r.step.rows_at()),
                           .chunks = r.in_step(0),
                           .key_heads = u32(state.key_heads),
                           .value_heads = u32(state.value_heads),
                           .value_dim = u32(state.value_dim),
                           .slot_words = u32(slot_words(state)),
                           .history = u32(history_at(state)),
                           .mixed = r.out(mixed),
                           .rates = r.out(rates)};
  r.dispatch(
      {"delta_mix", r.tier(), {}, {.threads = r.small_group(), .width = u32(state.key_dim), .depth = u32(state.taps)}},
      {2 * state.key_heads + state.value_heads, rows, 1}, arguments, slots);

  const Shape shape = r.choose(fmt::format("{} heads of {} x {}, {} rows", state.value_heads, state.key_dim,
                                           state.value_dim, r.step.longest_chunk <= kFewRows ? "few" : "many"),
                               [&] { return recurrence_shapes(r, state); });
  r.in(mixed);
  r.in(rates);
  arguments.recalled = r.out(recalled);
  r.dispatch(
      {"delta_rule", r.tier(), {}, {.threads = shape.threads, .width = u32(state.key_dim), .lanes = shape.lanes}},
      {ceil_div(state.value_dim, shape.threads / shape.lanes), state.value_heads, r.step.chunks}, arguments, slots,
      16 * rows * history_at(state));

  r.in(recalled);
  arguments.z = r.in(op.z);
  arguments.to = r.out(op.out);
  r.dispatch({"delta_norm", r.tier(), {}, {.threads = r.small_group()}}, {state.value_heads, rows, 1}, arguments);
}

size_t delta_scratch_words(const DeltaNetSettings& state, size_t rows) {
  return rows * (round_up(state.channels(), 4) + state.value_heads * (2 + state.value_dim));
}

}  // namespace tovrin::gpu
