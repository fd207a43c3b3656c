// A step's (token, expert) pairs are sorted by expert, so that an expert's weights are read once for all its tokens.
// They then go through the op in waves, which bound the scratch memory and keep it in the cache. Waves follow the
// experts' order, so each token's sum grows in ascending id however they are cut.
#include <array>
#include <numeric>

#include "backends/cpu/pieces.h"

namespace tovrin::cpu {
namespace {

constexpr size_t kWavePairs = 512;  // from 256 to 2048 are about as fast on Zen 3
static_assert(kWavePairs >= kTaskTokens);

// Rounding this many rows is too little work to share, so one token's step waits for other threads only twice.
constexpr size_t kPairsATask = 8;

// For sharing out work, reading and expanding an expert's weights counts as this many more tokens.
constexpr size_t kTokensACost = 8;

enum Stack { kGate, kUp, kDown, kStacks };

std::array<MatrixId, kStacks> stacks_of(const ops::Experts& op) { return {op.gate, op.up, op.down}; }

struct Pair {
  uint32_t token;
  uint32_t group;
};

// Adjacent pairs of one expert, at most kTaskTokens.
struct Group {
  size_t expert;
  size_t first_pair;
  size_t tokens;
  size_t cost_before;  // of all earlier groups
  std::array<const Routine*, kStacks> routines;

  size_t end_pair() const { return first_pair + tokens; }
  size_t cost() const { return 1 + tokens / kTokensACost; }
};

struct ExpertsScratch {
  uint32_t* ends;    // for each expert: where its pairs end
  uint32_t* places;  // [token][choice]: where the pair went
  Pair* pairs;
  Group* groups;

  // The rest is for one wave. A group's input takes the room of as many inputs of one token.
  std::array<size_t, kStacks> input_bytes{};
  std::array<std::byte*, kStacks> inputs{};
  float* hidden;
  float* results;
  size_t bytes;

  ExpertsScratch(Carver carver, const Graph& graph, const StepLimits& limits, const ops::Experts& op) {
    const size_t experts = graph.matrices[op.gate].experts;
    const size_t most_pairs = limits.rows(graph.values[op.out].rows) * graph.values[op.choices].width / 2;
    ends = carver.take<uint32_t>(experts);
    places = carver.take<uint32_t>(most_pairs);
    pairs = carver.take<Pair>(most_pairs);
    groups = carver.take<Group>(experts + most_pairs / kTaskTokens);

    const size_t wave_pairs = std::min(most_pairs, kWavePairs);
    for (const Stack stack : {kGate, kUp, kDown}) {
      const Tensor& matrix = graph.matrices[stacks_of(op)[stack]];
      input_bytes[stack] = round_up(portable_kernels(matrix.format).input_bytes(1, matrix.columns), 64);
      const bool is_shared = stack == kUp && matrix.format == graph.matrices[op.gate].format;
      inputs[stack] = is_shared ? inputs[kGate] : carver.take<std::byte>(wave_pairs * input_bytes[stack]);
    }
    hidden = carver.take<float>(wave_pairs * graph.matrices[op.down].columns);
    results = carver.take<float>(wave_pairs * graph.values[op.out].width);
    bytes = carver.bytes();
  }
};

class ExpertsStep {
 public:
  ExpertsStep(Workspace& work, const Batch& batch, const ops::Experts& op)
      : work_(work),
        op_(op),
        tokens_(batch.count(work.graph.values[op.out].rows)),
        used_(work.width(op.choices) / 2),
        width_(work.width(op.out)),
        hidden_width_(tensor(kDown).columns),
        kernels_(*work.routine(OpKind::kExperts, tokens_, tensor(kGate).format).kernels),
        shared_(work.shared_scratch(), work.graph, work.plan.limits, op) {}

  void run() {
    sort_pairs();
    for (std::span<const Group> left = list_groups(); !left.empty(); left = left.subspan(wave_.size())) {
      first_pair_ = left.front().first_pair;
      wave_ = {left.begin(), std::ranges::upper_bound(left, first_pair_ + kWavePairs, {}, &Group::end_pair)};
      prepare_inputs();
      multiply_gate_and_up();
      prepare_hidden();
      multiply_down();
      add_results();
    }
  }

 private:
  const Tensor& tensor(Stack stack) const { return work_.graph.matrices[stacks_of(op_)[stack]]; }
  PieceScratch scratch(size_t thread) const { return {work_.thread_scratch(thread), width_}; }
  size_t wave_pairs() const { return wave_.back().end_pair() - first_pair_; }

  // A counting sort, which keeps each expert's tokens in order.
  void sort_pairs() const {
    const float* choices = work_.memory.row(op_.choices, 0);
    const auto expert_of = [&](size_t pair) { return static_cast<size_t>(choices[2 * pair]); };
    const std::span next(shared_.ends, tensor(kGate).experts);
    std::ranges::fill(next, 0);
    for (size_t pair = 0; pair < tokens_ * used_; ++pair) ++next[expert_of(pair)];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (uint32_t token = 0, pair = 0; token < tokens_; ++token) {
      for (size_t choice = 0; choice < used_; ++choice, ++pair) {
        shared_.places[pair] = next[expert_of(pair)]++;
        shared_.pairs[shared_.places[pair]].token = token;
      }
    }
  }

  std::span<const Group> list_groups() const {
    uint32_t count = 0;
    for (size_t expert = 0, pair = 0, cost = 0; pair < tokens_ * used_; ++expert) {
      for (; pair < shared_.ends[expert]; ++count) {
        const size_t left = shared_.ends[expert] - pair;
        Group& group = shared_.groups[count];
        group = {expert, pair, ceil_div(left, ceil_div(left, kTaskTokens)), cost, {}};
        for (const Stack stack : {kGate, kUp, kDown}) {
          group.routines[stack] = &work_.routine(OpKind::kExperts, group.tokens, tensor(stack).format);
        }
        for (; pair < group.end_pair(); ++pair) shared_.pairs[pair].group = count;
        cost += group.cost();
      }
    }
    return {shared_.groups, count};
  }

  // With one token, all experts read the same input.
  MatmulInput input(const Group& group, Stack stack) const {
    const size_t place = tokens_ == 1 && stack != kDown ? 0 : group.first_pair - first_pair_;
    return {shared_.inputs[stack] + place * shared_.input_bytes[stack], group.tokens, tensor(stack).columns};
  }

  // `place` counts from the start of the wave.
  void prepare(Stack stack, size_t place, const float* row) const {
    const Group& group = shared_.groups[shared_.pairs[first_pair_ + place].group];
    group.routines[stack]->format->prepare(row, first_pair_ + place - group.first_pair, input(group, stack));
  }

  template <typename Use>
  void for_each_place(size_t count, const Use& use) const {
    work_.threads.for_each(ceil_div(count, kPairsATask), [&](size_t task, size_t thread) {
      for (size_t place = task * kPairsATask; place < std::min(count, (task + 1) * kPairsATask); ++place) {
        use(place, thread);
      }
    });
  }

  // Calls `use(group, piece, scratch)` in the order of the weights in memory. Threads claim runs of items as if all
  // cost the same, so a piece stands for as many items as it costs, and the first of them does its work.
  template <typename Use>
  void for_each_piece(Stack stack, const Use& use) const {
    const PackedMatrix shape = work_.weights.expert(stacks_of(op_)[stack], 0);
    const size_t tiles = tiles_a_piece(shape.tile_count * wave_.size(), work_.threads.size());
    const size_t pieces = ceil_div(shape.tile_count, tiles);
    const size_t first_item = wave_.front().cost_before * pieces;
    const size_t end_item = (wave_.back().cost_before + wave_.back().cost()) * pieces;
    work_.threads.for_each(end_item - first_item, [&](size_t item, size_t thread) {
      const Group& group =
          *(std::ranges::upper_bound(wave_, (first_item + item) / pieces, {}, &Group::cost_before) - 1);
      const size_t within = first_item + item - group.cost_before * pieces;
      if (within % group.cost() != 0) return;
      use(group, Piece(shape, tiles, within / group.cost(), 0, group.tokens), scratch(thread));
    });
  }

  void multiply(Stack stack, const Group& group, const Piece& piece, float* sums) const {
    piece.multiply(*group.routines[stack], work_.weights.expert(stacks_of(op_)[stack], group.expert),
                   input(group, stack), sums);
  }

  void prepare_inputs() const {
    for_each_place(tokens_ == 1 ? 1 : wave_pairs(), [&](size_t place, size_t thread) {
      const float* x = work_.memory.row(op_.input.x, shared_.pairs[first_pair_ + place].token);
      x = work_.normed(kernels_, op_.input.norm, x, width_, scratch(thread).row);
      prepare(kGate, place, x);
      if (shared_.inputs[kUp] != shared_.inputs[kGate]) prepare(kUp, place, x);
    });
  }

  void multiply_gate_and_up() const {
    for_each_piece(kGate, [&](const Group& group, const Piece& piece, const PieceScratch& own) {
      multiply(kGate, group, piece, own.gate_sums);
      multiply(kUp, group, piece, own.sums);
      piece.store_gated(kernels_, op_.activation, own.gate_sums, own.sums,
                        shared_.hidden + (group.first_pair - first_pair_) * hidden_width_, hidden_width_);
    });
  }

  void prepare_hidden() const {
    for_each_place(wave_pairs(), [&](size_t place, size_t /*thread*/) {
      prepare(kDown, place, shared_.hidden + place * hidden_width_);
    });
  }

  void multiply_down() const {
    for_each_piece(kDown, [&](const Group& group, const Piece& piece, const PieceScratch& own) {
      multiply(kDown, group, piece, own.sums);
      piece.store(own.sums, shared_.results + (group.first_pair - first_pair_) * width_, width_);
    });
  }

  void add_results() const {
    work_.threads.for_each(tokens_, [&](size_t token, size_t /*thread*/) {
      float* out = work_.memory.row(op_.out, token);
      for (size_t choice = 0; choice < used_; ++choice) {
        const size_t pair = shared_.places[token * used_ + choice];
        if (pair < first_pair_ || pair >= wave_.back().end_pair()) continue;
        const float weight = work_.memory.row(op_.choices, token)[2 * choice + 1];
        (choice == 0 ? kernels_.scale : kernels_.add_scaled)(shared_.results + (pair - first_pair_) * width_, weight,
                                                             width_, out);
        if (choice + 1 == used_ && op_.shared) {
          kernels_.add_scaled(work_.memory.row(op_.shared->value, token),
                              sigmoid(*work_.memory.row(op_.shared->gate, token)), width_, out);
        }
      }
    });
  }

  Workspace& work_;
  const ops::Experts& op_;
  size_t tokens_;
  size_t used_;
  size_t width_;
  size_t hidden_width_;
  const Kernels& kernels_;
  ExpertsScratch shared_;
  std::span<const Group> wave_;
  size_t first_pair_ = 0;  // of the wave
};

}  // namespace

ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Experts& op) {
  return {ExpertsScratch(Carver(), graph, limits, op).bytes, PieceScratch(Carver(), graph.values[op.out].width).bytes};
}

void run(Workspace& work, const Batch& batch, const ops::Experts& op) { ExpertsStep(work, batch, op).run(); }

}  // namespace tovrin::cpu
