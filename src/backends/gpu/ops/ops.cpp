#include "backends/gpu/ops/ops.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tovrin::gpu {
namespace {

void record_embed(Recorder& r, const Op& op) {
  const auto& embed = std::get<ops::Embed>(op.action);
  const Bundle& bundle = *r.memory.weights.of(op)[0];
  r.use_kernel(OpKind::kEmbed, bundle.format, r.step.rows);
  const Constants constants{.threads = 64, .width = u32(bundle.columns)};
  for (const Bundle::Piece& piece : bundle.pieces) {
    const PieceArguments place{u32(piece.offset / 4), u32(piece.first), u32(piece.count),
                               u32(r.memory.layout.books.at(bundle.format))};
    r.dispatch({"embed", Tier::kPlain, bundle.format, constants},
               {ceil_div(bundle.columns, kSliceColumns * constants.threads), r.step.rows, 1},
               EmbedArguments{place, r.in_step(r.step.rows_at()), r.out(embed.out), embed.scale},
               &r.memory.weights.buffer(piece));
  }
}

void record_select_rows(Recorder& r, const ops::SelectRows& op) {
  r.use_kernel(OpKind::kSelectRows, {}, r.step.outputs);
  const size_t width = r.graph.values[op.in].width;
  r.dispatch({.shader = "select_rows", .constants = {.threads = r.small_group()}},
             {ceil_div(width, r.small_group()), r.step.outputs, 1},
             CopyArguments{r.in(op.in), r.out(op.out), u32(width), r.in_step(r.step.outputs_at())});
}

void record_softcap(Recorder& r, const ops::Softcap& op) {
  r.use_kernel(OpKind::kSoftcap, {}, r.rows(op.in));
  const size_t count = r.value(op.in).words;
  r.dispatch({.shader = "softcap", .constants = {.threads = r.small_group()}}, {ceil_div(count, r.small_group()), 1, 1},
             CopyArguments{.from = r.in(op.in), .to = r.out(op.out), .count = u32(count), .cap = op.cap});
}

void record_route(Recorder& r, const ops::Route& op) {
  r.use_kernel(OpKind::kRoute, {}, r.rows(op.scores));
  const size_t experts = r.graph.values[op.scores].width;
  r.dispatch(
      {"route", r.tier(), {}, {.threads = r.threads(256), .width = u32(experts), .depth = u32(op.used)}},
      {r.rows(op.scores), 1, 1},
      RouteArguments{r.in(op.scores), r.out(op.out), op.normalize ? 1U : 0U, op.scales ? r.vector(*op.scales) : kNone},
      nullptr, r.rows(op.scores) * experts * experts);
}

void record_mix(Recorder& r, const ops::Mix& op) {
  r.use_kernel(OpKind::kMix, {}, r.rows(op.out));
  const auto term = [&](const ops::Mix::Term& own) {
    return MixTerm{u32(r.in(own.value) + own.first_column), u32(r.graph.values[own.value].width),
                   own.norm ? r.vector(own.norm->gain) : kNone, own.norm ? own.norm->epsilon : 0};
  };
  const Constants constants{.threads = r.threads(256),
                            .width = u32(r.graph.values[op.out].width),
                            .activation = activation_code(op.activation)};
  r.dispatch(
      {.shader = "mix", .constants = constants}, {r.rows(op.out), 1, 1},
      MixArguments{term(op.terms[0]), term(op.terms[1]), op.scale, op.gate ? r.in(*op.gate) : kNone, r.out(op.out)});
}

void record_layer_norm(Recorder& r, const ops::LayerNorm& op) {
  r.use_kernel(OpKind::kLayerNorm, {}, r.rows(op.out));
  r.dispatch({"layer_norm", r.tier(), {}, {.threads = r.small_group(), .width = u32(r.graph.values[op.out].width)}},
             {r.rows(op.out), 1, 1},
             LayerNormArguments{r.in(op.x), r.in(op.branch), r.out(op.sum), r.vector(op.norm.gain), r.vector(op.bias),
                                op.norm.epsilon, r.out(op.out)});
}

void record_activate(Recorder& r, const ops::Activate& op) {
  r.use_kernel(OpKind::kActivate, {}, r.rows(op.out));
  const size_t count = r.value(op.out).words;
  const Constants constants{.threads = r.threads(512), .activation = activation_code(op.activation)};
  r.dispatch({.shader = "gate", .constants = constants}, {ceil_div(count, constants.threads), 1, 1},
             GateArguments{r.in(op.in), kNone, r.out(op.out), u32(count)});
}

void record_pool(Recorder& r, const ops::Pool& op) {
  r.use_kernel(OpKind::kPool, {}, r.step.outputs);
  const size_t count = r.value(op.out).words;
  r.dispatch({.shader = "pool", .constants = {.threads = r.small_group()}}, {ceil_div(count, r.small_group()), 1, 1},
             PoolArguments{r.in(op.in), u32(r.value(op.in).words), r.out(op.out), u32(count)});
}

bool overlaps(const Recorder& r, ValueId a, ValueId b) {
  return r.value(a).at < r.value(b).at + r.value(b).words && r.value(b).at < r.value(a).at + r.value(a).words;
}

// Attention can store the keys itself when no row needs another's.
const ops::Attention* fusable_attention(const Recorder& r, const ops::RopeStore& store, std::span<const Op> rest) {
  const auto* attention = rest.empty() ? nullptr : std::get_if<ops::Attention>(&rest[0].action);
  if (attention == nullptr || attention->q != store.out || attention->state != store.state ||
      r.step.attending(r.graph.values[store.q].rows).longest_chunk > 1)
    return nullptr;
  const auto is_overwritten = [&](ValueId input) { return overlaps(r, input, attention->out); };
  return std::ranges::any_of(std::array{store.q, store.k.value_or(store.q), store.v.value_or(store.q)}, is_overwritten)
             ? nullptr
             : attention;
}

}  // namespace

void record_ops(Recorder& r, std::span<const Op> ops) {
  for (size_t i = 0; i < ops.size(); ++i) {
    const Op& op = ops[i];
    if (r.rows(op.result()) == 0) continue;
    r.start_op();
    switch (op.kind()) {
      case OpKind::kEmbed:
        record_embed(r, op);
        break;
      case OpKind::kLinear:
        record_linear(r, op);
        break;
      case OpKind::kGatedLinear:
        record_gated_linear(r, op);
        break;
      case OpKind::kExperts:
        record_experts(r, op);
        break;
      case OpKind::kSelectRows:
        record_select_rows(r, std::get<ops::SelectRows>(op.action));
        break;
      case OpKind::kSoftcap:
        record_softcap(r, std::get<ops::Softcap>(op.action));
        break;
      case OpKind::kRoute:
        record_route(r, std::get<ops::Route>(op.action));
        break;
      case OpKind::kMix:
        record_mix(r, std::get<ops::Mix>(op.action));
        break;
      case OpKind::kLayerNorm:
        record_layer_norm(r, std::get<ops::LayerNorm>(op.action));
        break;
      case OpKind::kActivate:
        record_activate(r, std::get<ops::Activate>(op.action));
        break;
      case OpKind::kPool:
        record_pool(r, std::get<ops::Pool>(op.action));
        break;
      case OpKind::kDeltaNet:
        record_delta_net(r, std::get<ops::DeltaNet>(op.action));
        break;
      case OpKind::kAttention:
        record_attention(r, std::get<ops::Attention>(op.action), nullptr);
        break;
      case OpKind::kRopeStore: {
        const auto& store = std::get<ops::RopeStore>(op.action);
        const ops::Attention* attention = fusable_attention(r, store, ops.subspan(i + 1));
        attention != nullptr ? (++i, record_attention(r, *attention, &store)) : record_rope_store(r, store);
      }
    }
  }
}

void record_begin(Recorder& r) {
  const TableLayout& layout = r.memory.layout;
  r.out(Recorder::kStep);
  r.dispatch({.shader = "begin", .constants = {.threads = r.small_group()}},
             {ceil_div(std::max(r.step.words(), r.step.described_rows() * layout.pair_count), r.small_group()), 1, 1},
             BeginArguments{u32(layout.step), u32(r.step.words()), u32(r.step.rows_at()), u32(r.step.described_rows()),
                            u32(layout.ropes), u32(layout.pair_count), u32(layout.turns)},
             r.memory.step.get());
}

void record_publish(Recorder& r, ValueId value, bool copies) {
  const size_t count = r.value(value).words;
  r.dispatch({.shader = "publish", .constants = {.threads = r.small_group()}},
             {ceil_div(count, size_t{4} * r.small_group()), 1, 1},
             CopyArguments{r.in(value), copies ? u32(kPublishedAt) : kNone, u32(count)}, r.memory.results.get());
  r.dispatches.back().kernel = nullptr;
  r.dispatches.back().choice.reset();
}

size_t scratch_words(const Graph& graph, const StepLimits& limits, const Op& op) {
  constexpr size_t kPadding = 1024;  // aligns an op's regions
  const size_t rows = limits.rows(graph.values[op.result()].rows);
  if (const auto* attention = std::get_if<ops::Attention>(&op.action))
    return kPadding + attention_scratch_words(graph, rows, *attention);
  if (const auto* net = std::get_if<ops::DeltaNet>(&op.action))
    return kPadding + delta_scratch_words(graph.recurrent_states[net->state], rows);
  return kPadding + (op.kind() == OpKind::kEmbed || op.matrices().empty() ? 0 : product_scratch_words(graph, rows, op));
}

bool is_within_limits(const Graph& graph, const Op& op, const GpuProfile& gpu) {
  // Routing and sorting keep a word or two for each expert in shared memory.
  size_t experts = 0;
  if (const auto* route = std::get_if<ops::Route>(&op.action))
    experts = graph.values[route->scores].width + route->used;
  for (const Bundle& bundle : bundles_of(graph, op)) {
    if (unit_bytes(graph, bundle) > gpu.buffer_bytes) return false;
    experts = bundle.experts;
  }
  return 4 * experts + 4096 <= gpu.shared_bytes;
}

}  // namespace tovrin::gpu
