#include <algorithm>
#include <bit>

#include "backends/gpu/ops/ops.h"
#include "backends/gpu/ops/product_shapes.h"
#include "base/arithmetic.h"

namespace tovrin::gpu {
namespace {

constexpr size_t kLeastJobTokens = 2;  // of any shape of matmul
constexpr uint64_t kCostOfAByte = 32;

// What products read. It is encoded at most once in each way, and only the first reader writes its sum.
class Input {
 public:
  Input(Recorder& r, const Operand& operand) : Input(r, r.value(operand.x), r.graph.values[operand.x].width) {
    operand_ = operand;
  }
  Input(Recorder& r, Region x, size_t width) : r_(r), x_(x), width_(width) {}

  size_t rows() const { return x_.words / width_; }

  Constants constants(uint32_t encoding) const {
    const auto& addition = operand_.addition;
    return {.width = u32(width_),
            .encoding = encoding,
            .addition = !addition               ? kNoBranch
                        : addition->branch_norm ? kNormedBranch
                                                : kPlainBranch,
            .normed = operand_.norm ? 1U : 0U};
  }

  // For a dispatch that works it out for itself.
  OperandArguments source() {
    OperandArguments arguments{.x = r_.in(x_), .sum = kNone};
    if (const auto& addition = operand_.addition) {
      arguments.branch = r_.in(addition->branch);
      arguments.sum_scale = addition->scale;
      if (!std::exchange(has_sum_, true)) arguments.sum = r_.out(addition->sum);
      if (addition->branch_norm) arguments.branch_gain = r_.vector(addition->branch_norm->gain);
      if (addition->branch_norm) arguments.branch_epsilon = addition->branch_norm->epsilon;
    }
    if (operand_.norm) arguments.gain = r_.vector(operand_.norm->gain);
    if (operand_.norm) arguments.epsilon = operand_.norm->epsilon;
    return arguments;
  }

  Region encoded(uint32_t encoding) {
    std::optional<Region>& region = encoded_.at(encoding);
    if (region) return *region;
    region = r_.scratch(rows() * encoded_words(width_, encoding));
    Constants fixed = constants(encoding);
    fixed.threads = r_.threads(u32(std::clamp<size_t>(std::bit_ceil(width_ / (rows() > kFewRows ? 16 : 8)), 64, 512)));
    ProductArguments arguments{.operand = source()};
    arguments.operand.encoded = r_.out(*region);
    r_.dispatch({"prepare", std::min(r_.tier(), Tier::kSubgroup), {}, fixed}, {rows(), 1, 1}, arguments, nullptr,
                4 * kCostOfAByte * x_.words);
    return *region;
  }

 private:
  Recorder& r_;
  Region x_;
  size_t width_;
  Operand operand_;
  bool has_sum_ = false;
  std::array<std::optional<Region>, 3> encoded_;
};

// A step's choices of experts. For matmul they are sorted into jobs, once for each size of job.
class Routing {
 public:
  Routing(Recorder& r, ValueId choices, size_t experts) : r_(r), choices_(r.value(choices)), experts_(experts) {}

  Region choices() const { return choices_; }
  size_t count() const { return choices_.words / 2; }
  size_t most_jobs(size_t tokens) const { return std::min(count(), count() / tokens + experts_); }

  Region jobs(size_t tokens) {
    const auto [sorted, is_new] = jobs_.try_emplace(tokens);
    if (!is_new) return sorted->second;
    sorted->second = r_.scratch(4 * most_jobs(tokens) + count());
    const uint32_t at = r_.out(sorted->second);
    r_.dispatch(
        {.shader = "sort", .constants = {.threads = r_.threads(1024), .width = u32(experts_), .tokens = u32(tokens)}},
        {1, 1, 1},
        SortArguments{r_.in(choices_), u32(count()), at, u32(most_jobs(tokens)), u32(at + 4 * most_jobs(tokens))});
    return sorted->second;
  }

 private:
  Recorder& r_;
  Region choices_;
  size_t experts_;
  std::map<size_t, Region> jobs_;
};

struct Part {
  Region out;
  std::optional<VectorId> bias;
};

struct Product {
  OpKind op;
  size_t step_rows;
  Routing* routing = nullptr;
  uint32_t activation = kUngated;
};

uint32_t encoding_of(Tier tier) {
  if (tier == Tier::kMatrix || tier == Tier::kHalf) return kHalves;
  return tier == Tier::kIntegerDot ? kBytes : kFloats;
}

// Products of about the same number of tokens share their timings.
size_t token_class(size_t tokens) { return tokens <= 128 ? std::bit_ceil(tokens) : tokens <= 256 ? 256 : 512; }

void multiply(Recorder& r, const Product& product, Input& input, const Bundle& bundle, std::span<const Part> parts) {
  const bool is_few = r.use_kernel(product.op, bundle.format, product.step_rows).max_rows == kFewRows;
  const Tier tier = r.tier();
  Routing* const routing = product.routing;
  const size_t out_rows = routing != nullptr ? routing->count() : input.rows();
  Constants constants = input.constants(encoding_of(tier));
  const size_t copies = routing == nullptr ? 1 : is_few ? out_rows : std::min(out_rows, bundle.experts);
  const ProductCase work{bundle, tier, constants.encoding, token_class(ceil_div(out_rows, copies)),
                         std::bit_ceil(copies)};
  const Shape shape = r.choose(
      fmt::format("{} tiles{} of {} x {}, {} tokens, input {}{}", bundle.tiles, bundle.is_gated ? " gated" : "",
                  bundle.columns, work.copies, work.tokens, constants.addition, constants.normed),
      [&] { return is_few ? matvec_shapes(work, r.gpu()) : matmul_shapes(work, r.gpu()); });

  const std::optional<Region> encoded =
      shape.fused != 0 ? std::nullopt : std::optional(input.encoded(constants.encoding));
  if (encoded) constants.addition = constants.normed = 0;
  shape.apply_to(constants);
  constants.activation = bundle.is_gated ? product.activation : kUngated;
  constants.parts = u32(parts.size());
  constants.routed = routing != nullptr ? 1 : 0;

  const size_t tokens = is_few ? shape.tokens : group_tokens(shape, tier, r.gpu());
  const size_t runs = is_few || routing == nullptr ? ceil_div(out_rows, tokens) : routing->most_jobs(tokens);
  const Region routes = routing == nullptr ? Region() : is_few ? routing->choices() : routing->jobs(tokens);
  for (const Bundle::Piece& piece : bundle.pieces) {
    const size_t tiles = routing != nullptr ? bundle.tiles : piece.count;
    size_t groups = ceil_div(tiles, group_tiles(shape));
    if (shape.spread > 0) groups = ceil_div(groups, ceil_div(groups * runs, shape.spread));
    ProductArguments arguments{.operand = encoded ? OperandArguments{.encoded = r.in(*encoded)} : input.source(),
                               .piece = {u32(piece.offset / 4), u32(piece.first), u32(piece.count),
                                         u32(r.memory.layout.books.at(bundle.format))},
                               .rows = u32(input.rows()),
                               .groups = u32(groups),
                               .routing = r.in(routes),
                               .choices_an_input = u32(out_rows / input.rows())};
    for (size_t i = 0; i < parts.size(); ++i) {
      arguments.outs[i] = r.out(parts[i].out);
      arguments.widths[i] = u32(parts[i].out.words / out_rows);
      arguments.biases[i] = parts[i].bias ? r.vector(*parts[i].bias) : kNone;
    }
    const uint64_t cost = tiles * (kTileRows * bundle.columns * out_rows +
                                   copies * kCostOfAByte * tile_bytes(r.graph.matrices[bundle.matrices[0]]));
    r.dispatch({is_few ? "matvec" : "matmul", tier, bundle.format, constants},
               {is_few ? groups : runs, is_few ? runs : groups, 1}, arguments, &r.memory.weights.buffer(piece), cost);
  }
}

// `bundles` starts with the gate and up matrices, as one or two.
void multiply_gated(Recorder& r, const Product& product, Input& input, std::span<const Bundle* const> bundles,
                    Part gate, Part up) {
  if (bundles[0]->is_gated) return multiply(r, product, input, *bundles[0], std::array{gate, up});
  const Region out = gate.out;
  gate.out = r.scratch(out.words);
  up.out = r.scratch(out.words);
  multiply(r, product, input, *bundles[0], {&gate, 1});
  multiply(r, product, input, *bundles[1], {&up, 1});
  r.dispatch({.shader = "gate", .constants = {.threads = r.small_group(), .activation = product.activation}},
             {ceil_div(out.words, r.small_group()), 1, 1},
             GateArguments{r.in(gate.out), r.in(up.out), r.out(out), u32(out.words)});
}

}  // namespace

void record_linear(Recorder& r, const Op& op) {
  const auto& linear = std::get<ops::Linear>(op.action);
  Input input(r, linear.input);
  for (const Bundle* bundle : r.memory.weights.of(op)) {
    std::vector<Part> parts;
    for (const MatrixId matrix : bundle->matrices) {
      const auto projection = std::ranges::find(linear.projections, matrix, &Projection::matrix);
      parts.push_back(
          {r.value(linear.outs[static_cast<size_t>(projection - linear.projections.begin())]), projection->bias});
    }
    multiply(r, {op.kind(), input.rows()}, input, *bundle, parts);
  }
}

void record_gated_linear(Recorder& r, const Op& op) {
  const auto& gated = std::get<ops::GatedLinear>(op.action);
  Input input(r, gated.input);
  multiply_gated(r, {op.kind(), input.rows(), nullptr, activation_code(gated.activation)}, input,
                 r.memory.weights.of(op), {r.value(gated.out), gated.gate.bias}, {r.value(gated.out), gated.up.bias});
}

void record_experts(Recorder& r, const Op& op) {
  const auto& experts = std::get<ops::Experts>(op.action);
  const std::vector<const Bundle*> bundles = r.memory.weights.of(op);
  const Bundle& down = *bundles.back();
  const size_t rows = r.rows(experts.out);
  const size_t width = r.graph.values[experts.out].width;
  Routing routing(r, experts.choices, down.experts);
  const Product product{op.kind(), rows, &routing, activation_code(experts.activation)};

  Input input(r, experts.input);
  const Part hidden{r.scratch(routing.count() * down.columns)};
  multiply_gated(r, product, input, bundles, hidden, hidden);
  Input hidden_input(r, hidden.out, down.columns);
  const Part products{r.scratch(routing.count() * width)};
  multiply(r, product, hidden_input, down, {&products, 1});

  r.dispatch(
      {.shader = "combine",
       .constants = {.threads = r.small_group(), .width = u32(width), .depth = u32(routing.count() / rows)}},
      {ceil_div(width, r.small_group()), rows, 1},
      CombineArguments{r.in(products.out), r.in(experts.choices), experts.shared ? r.in(experts.shared->value) : kNone,
                       experts.shared ? r.in(experts.shared->gate) : kNone, r.out(experts.out)});
}

size_t product_scratch_words(const Graph& graph, size_t rows, const Op& op) {
  const std::vector<Bundle> bundles = bundles_of(graph, op);
  const auto* experts = std::get_if<ops::Experts>(&op.action);
  const size_t readers = bundles.size() - (experts != nullptr ? 1 : 0);
  size_t words = rows * encoded_words(bundles[0].columns, kFloats) * std::min<size_t>(readers, 3);
  if (op.kind() == OpKind::kGatedLinear && readers > 1) words += 2 * rows * graph.values[op.result()].width;
  if (experts == nullptr) return words;

  const size_t choices = rows * graph.values[experts->choices].width / 2;
  const size_t hidden = bundles.back().columns;
  const size_t jobs = 4 * std::min(choices, choices / kLeastJobTokens + bundles[0].experts) + choices;
  return words + bundles.size() * jobs +
         choices * (hidden * (readers > 1 ? 3 : 1) + encoded_words(hidden, kFloats) + graph.values[experts->out].width);
}

}  // namespace tovrin::gpu
