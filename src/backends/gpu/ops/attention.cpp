#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/gpu/ops/ops.h"
#include "base/arithmetic.h"

namespace tovrin::gpu {
namespace {

constexpr size_t kMostSplits = 64;
constexpr size_t kMostSplitRows = 256;  // a step's rows times their splits

size_t head_eights(const AttentionState& state) { return round_up(state.head_dim, kSliceColumns) / 8; }

// A thread for each eight of a head, if a subgroup has that many. Bytes need four to find a slice's step, and a thread
// has registers for only a few eights.
uint32_t head_lanes(const Recorder& r, const AttentionState& state) {
  const size_t eights = std::bit_ceil(head_eights(state));
  return u32(std::max({size_t{4}, eights / 4, std::min<size_t>(eights, r.subgroup())}));
}

Constants cache_constants(const AttentionState& state) {
  return {.width = u32(state.head_dim),
          .byte_keys = state.key_format == WeightFormat::Q8_0 ? 1U : 0U,
          .byte_values = state.value_format == WeightFormat::Q8_0 ? 1U : 0U};
}

AttendingRows rows_of(const Recorder& r, ValueId q) { return r.step.attending(r.graph.values[q].rows); }

AttentionArguments cache_arguments(Recorder& r, const AttentionState& state, ValueId q) {
  const AttendingRows part = rows_of(r, q);
  return {.rows = r.in_step(r.step.rows_at() + 4 * part.first_row),
          .chunks = r.in_step(4 * part.first_chunk),
          .sights = r.step.looks_ahead ? r.in_step(r.step.sights_at() + part.first_row) : kNone,
          .pages = r.in_step(r.step.pages_at(part.first_chunk, state.pool)),
          .page_stride = u32(r.step.pools * r.step.pages),
          .kv_heads = u32(state.kv_heads),
          .group = u32(r.graph.values[q].width / state.head_dim / state.kv_heads),
          .window = u32(r.graph.windows[state.pool])};
}

void add_store(Recorder& r, const ops::RopeStore& op, Constants& constants, AttentionArguments& arguments) {
  TOVRIN_ASSERT(!op.k || op.q_norm.has_value() == op.k_norm.has_value());
  constants.pairs = u32(r.graph.ropes[op.rope].frequencies.size());
  constants.normed = op.norms_values ? kNormedValues : op.q_norm ? 1 : 0;
  arguments.q = r.in(op.q);
  arguments.k = r.in(op.k.value_or(op.q));
  arguments.v = r.in(op.v.value_or(op.q));
  arguments.cosines = u32(r.memory.layout.turns + r.memory.layout.first_pairs[op.rope] +
                          2 * rows_of(r, op.q).first_row * r.memory.layout.pair_count);
  arguments.pair_count = u32(r.memory.layout.pair_count);
  if (op.q_norm) {
    arguments.q_gain = r.vector(op.q_norm->gain);
    arguments.q_epsilon = op.q_norm->epsilon;
    arguments.k_gain = r.vector(op.k_norm.value_or(*op.q_norm).gain);
    arguments.k_epsilon = op.k_norm.value_or(*op.q_norm).epsilon;
  }
  if (op.k) r.out(Recorder::kState);
}

// With few queries, the teams of a workgroup share them and deal out the keys, and `spread` workgroups split the keys
// further. With many, each team has its own.
std::vector<Shape> attention_shapes(const Recorder& r, const AttentionState& state, size_t queries, size_t keys,
                                    bool is_few) {
  const uint32_t most_lanes = head_lanes(r, state);
  std::vector<Shape> shapes;
  for (const uint32_t threads : {64U, 128U, 256U, 512U, 1024U}) {
    for (const uint32_t lanes : {most_lanes, most_lanes / 2}) {
      if (threads > r.gpu().threads || lanes < 4 || lanes > threads) continue;
      const size_t eights = ceil_div(head_eights(state), lanes);
      if (lanes < most_lanes && eights > 2) continue;
      const size_t exchange_bytes = lanes > r.subgroup() ? 16 * threads : 0;
      for (const uint32_t tokens : {1U, 2U, 3U, 4U, 8U}) {
        const size_t registers = eights * (32 + 16 * tokens);
        if (tokens > 1 && (tokens > queries || registers > (threads > 256 ? 96 : 160))) continue;
        if (!is_few && tokens != 3 && threads <= 256)
          shapes.push_back({.threads = threads, .lanes = lanes, .teams = 1, .tokens = tokens});
        const uint32_t teams = threads / lanes;
        if (!is_few || queries % tokens != 0 || (threads > 512 && tokens > 1) ||
            exchange_bytes + teams * (32 * head_eights(state) + 8) + 128 > r.gpu().shared_bytes)
          continue;
        for (uint32_t splits = 1; splits <= kMostSplits && (splits == 1 || 4 * teams * splits <= keys); splits *= 2) {
          shapes.push_back({.threads = threads, .lanes = lanes, .teams = teams, .tokens = tokens, .spread = splits});
        }
      }
    }
  }
  const auto apart = [](size_t a, size_t b) {
    return std::abs(std::log2(static_cast<double>(a) / static_cast<double>(b)));
  };
  const size_t best_threads = r.gpu().kind == GpuKind::kDiscrete ? 256 : 64;
  std::ranges::stable_sort(shapes, {}, [&](const Shape& shape) {
    const double penalty = apart(shape.threads, best_threads) / 2 + apart(shape.lanes, most_lanes);
    if (!is_few) return penalty + apart(shape.tokens, 4);
    const size_t steps = ceil_div(keys, 4 * shape.teams * shape.spread);
    const size_t groups = state.kv_heads * queries / shape.tokens * shape.spread;
    return penalty + apart(steps, 1) + (shape.spread > 1 ? 2 : 0) + 2 * apart(std::max<size_t>(groups, 128), 128) +
           apart(shape.tokens, 1) / 2;
  });
  return shapes;
}

uint32_t softmax_lanes(const GpuProfile& gpu) { return std::clamp(gpu.subgroup / gpu.matrix_shape[0], 1U, 4U); }

std::vector<Shape> matrix_attention_shapes(const GpuProfile& gpu, const AttentionState& state) {
  const size_t eights = head_eights(state);
  std::vector<Shape> shapes;
  for (const uint32_t teams : {4U, 2U, 8U}) {
    for (const uint32_t keys : {32U, 64U}) {
      const size_t queries = size_t{teams} * gpu.matrix_shape[0];
      const size_t shared_bytes = 16 * keys * (eights + 1) + queries * (6 * keys + 32) + 128;
      if (teams * gpu.subgroup > gpu.threads || shared_bytes > gpu.shared_bytes) continue;
      for (const uint32_t tiles : {1U, 2U, 4U}) {
        const size_t part = eights / tiles;
        if (eights % (2 * size_t{tiles}) != 0 || part > 32 || (tiles > 1 && part < 8)) continue;
        shapes.push_back(
            {.threads = teams * gpu.subgroup, .lanes = softmax_lanes(gpu), .tiles = tiles, .tokens = keys});
      }
    }
  }
  std::ranges::stable_partition(shapes, [&](const Shape& shape) { return eights / shape.tiles <= 16; });
  return shapes;
}

std::string heads_key(const AttentionState& state, const Constants& constants, size_t group) {
  return fmt::format("{} x {} heads of {}, bytes {}{}", state.kv_heads, group, state.head_dim, constants.byte_keys,
                     constants.byte_values);
}

void record_matrix_attention(Recorder& r, const ops::Attention& op) {
  const AttentionState& state = r.graph.states[op.state];
  const AttendingRows part = rows_of(r, op.q);
  Constants constants = cache_constants(state);
  AttentionArguments arguments = cache_arguments(r, state, op.q);
  const Shape shape =
      r.choose(heads_key(state, constants, arguments.group), [&] { return matrix_attention_shapes(r.gpu(), state); });
  shape.apply_to(constants);
  arguments.scale = op.scale;
  arguments.q = r.in(op.q);
  arguments.gate = op.gate ? r.in(*op.gate) : kNone;
  arguments.to = r.out(op.out);
  r.in(Recorder::kState);
  const size_t group_queries = size_t{shape.threads} / r.subgroup() * r.gpu().matrix_shape[0];
  r.dispatch({"matrix_attention", Tier::kMatrix, {}, constants},
             {ceil_div(part.longest_chunk * arguments.group, group_queries), state.kv_heads * shape.tiles, part.chunks},
             arguments, r.memory.pages[op.state].get(), 2 * r.value(op.q).words * r.step.pages * kPagePositions);
}

}  // namespace

void record_rope_store(Recorder& r, const ops::RopeStore& op) {
  const AttentionState& state = r.graph.states[op.state];
  const AttendingRows part = rows_of(r, op.q);
  r.use_kernel(OpKind::kRopeStore, {}, part.rows);
  Constants constants = cache_constants(state);
  constants.threads = r.small_group();
  constants.lanes = head_lanes(r, state);
  AttentionArguments arguments = cache_arguments(r, state, op.q);
  add_store(r, op, constants, arguments);
  arguments.to = r.out(op.out);
  const size_t teams = constants.threads / constants.lanes;
  r.dispatch(
      {"rope_store", r.tier(), {}, constants},
      {ceil_div(state.kv_heads * arguments.group, teams) + (op.k ? ceil_div(state.kv_heads, teams) : 0), part.rows, 1},
      arguments, r.memory.pages[op.state].get());
}

void record_attention(Recorder& r, const ops::Attention& op, const ops::RopeStore* store) {
  const AttentionState& state = r.graph.states[op.state];
  const AttendingRows part = rows_of(r, op.q);
  r.use_kernel(OpKind::kAttention, {}, part.rows);
  if (r.tier() == Tier::kMatrix && !matrix_attention_shapes(r.gpu(), state).empty()) {
    if (store != nullptr) record_rope_store(r, *store);
    r.use_kernel(OpKind::kAttention, {}, part.rows);
    return record_matrix_attention(r, op);
  }
  Constants constants = cache_constants(state);
  AttentionArguments arguments = cache_arguments(r, state, op.q);
  arguments.scale = op.scale;
  arguments.q = store != nullptr ? 0 : r.in(op.q);
  if (store != nullptr) add_store(r, *store, constants, arguments);

  const bool is_few = part.longest_chunk <= kFewRows;
  const size_t keys = std::min(r.step.pages * kPagePositions,
                               arguments.window > 0 ? std::bit_ceil<size_t>(arguments.window) : SIZE_MAX);
  const size_t queries = part.longest_chunk * arguments.group;
  // Depths share their timings: each of the shallow ones stands alone, and the others go together.
  const size_t timed_keys = keys <= 256 ? 128 : keys <= 2048 ? 1024 : 4096;
  std::string key = heads_key(state, constants, arguments.group);
  if (is_few) key += fmt::format(", {} rows, {} keys", part.longest_chunk, timed_keys);
  const Shape shape =
      r.choose(key, [&] { return attention_shapes(r, state, is_few ? queries : 8, timed_keys, is_few); });
  shape.apply_to(constants);
  constants.fused = store == nullptr ? 0 : store->k ? kStores : kOnlyTurns;

  const size_t heads = state.kv_heads * arguments.group;
  const size_t splits = std::max<size_t>(1, std::min<size_t>(shape.spread, kMostSplitRows / part.rows));
  const Region partials = r.scratch(splits > 1 ? part.rows * heads * splits * (state.head_dim + 2) : 0);
  const auto add_result = [&] {
    arguments.gate = op.gate ? r.in(*op.gate) : kNone;
    arguments.to = r.out(op.out);
  };
  arguments.splits = u32(splits);
  arguments.partials = r.out(partials);
  add_result();
  r.in(Recorder::kState);
  r.dispatch({"attention", std::min(r.tier(), Tier::kSubgroup), {}, constants},
             {ceil_div(queries, shape.threads / shape.lanes / shape.teams * shape.tokens), state.kv_heads,
              part.chunks * splits},
             arguments, r.memory.pages[op.state].get(), 8 * part.rows * heads * state.head_dim * keys);
  if (splits == 1) return;
  r.in(partials);
  add_result();
  r.dispatch({.shader = "merge", .constants = {.threads = 64, .width = constants.width, .depth = u32(splits)}},
             {ceil_div(state.head_dim, 64), part.rows * heads, 1}, arguments);
}

size_t attention_scratch_words(const Graph& graph, size_t rows, const ops::Attention& op) {
  const size_t head_dim = graph.states[op.state].head_dim;
  return std::min(rows * kMostSplits, kMostSplitRows) * graph.values[op.q].width / head_dim * (head_dim + 2);
}

}  // namespace tovrin::gpu
