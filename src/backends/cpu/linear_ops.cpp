// linear and gated_linear: one pass that prepares the input rows, then one over the tiles of all the op's matrices.
#include <array>

#include "backends/cpu/pieces.h"

namespace tovrin::cpu {
namespace {

constexpr size_t kMaxProjections = 8;

// The prepared inputs of an op's projections. Those of one format share theirs.
struct SharedInputs {
  std::array<MatmulInput, kMaxProjections> inputs{};
  std::array<bool, kMaxProjections> is_first_user{};
  size_t bytes = 0;

  SharedInputs(Carver carver, const Graph& graph, std::span<const Projection> projections, size_t tokens) {
    TOVRIN_ASSERT(projections.size() <= kMaxProjections);
    for (size_t i = 0; i < projections.size(); ++i) {
      const Tensor& matrix = graph.matrices[projections[i].matrix];
      size_t first = 0;
      while (graph.matrices[projections[first].matrix].format != matrix.format) ++first;
      is_first_user[i] = first == i;
      size_t input_bytes = portable_kernels(matrix.format).input_bytes(tokens, matrix.columns);
      if (graph.is_encoder && format_info(matrix.format).is_float())
        input_bytes = std::max(input_bytes, TripleChunk::input_bytes(tokens, matrix.columns));
      inputs[i] = first < i ? inputs[first] : MatmulInput{carver.take<std::byte>(input_bytes), tokens, matrix.columns};
    }
    bytes = carver.bytes();
  }
};

// An op's projections, ready to be multiplied piece by piece.
class Projector {
 public:
  // `parallel_tiles` is how many tiles the op can spread over the threads.
  Projector(Workspace& work, const Batch& batch, OpKind op, const Operand& operand,
            std::span<const Projection> projections, size_t parallel_tiles)
      : work_(work),
        projections_(projections),
        columns_(work.width(operand.x)),
        tokens_(batch.count(work.graph.values[operand.x].rows)),
        token_runs_(ceil_div(tokens_, kTaskTokens)),
        piece_tiles_(tiles_a_piece(parallel_tiles * token_runs_, work.threads.size())),
        shared_(work.shared_scratch(), work.graph, projections, tokens_) {
    for (size_t i = 0; i < projections.size(); ++i) routines_[i] = &work.routine(op, tokens_, matrix(i).format);
    work.threads.for_each(tokens_, [&](size_t token, size_t thread) { prepare(operand, token, scratch(thread).row); });
  }

  const Kernels& kernels() const { return *routines_[0]->kernels; }
  PieceScratch scratch(size_t thread) const { return {work_.thread_scratch(thread), columns_}; }
  size_t piece_count(size_t i) const { return ceil_div(matrix(i).tile_count, piece_tiles_) * token_runs_; }

  // Neighbouring pieces have the same tokens, whose inputs then stay in the cache.
  Piece piece(size_t i, size_t index) const {
    const size_t tile_runs = ceil_div(matrix(i).tile_count, piece_tiles_);
    const size_t run_tokens = ceil_div(tokens_, token_runs_);
    const size_t first_token = index / tile_runs * run_tokens;
    return {matrix(i), piece_tiles_, index % tile_runs, first_token, std::min(run_tokens, tokens_ - first_token)};
  }

  // Writes [piece.tokens][kTaskRows], bias included.
  void multiply(size_t i, const Piece& piece, float* sums) const {
    piece.multiply(*routines_[i], matrix(i), shared_.inputs[i], sums);
    if (!projections_[i].bias) return;
    const float* bias = work_.memory.vector(*projections_[i].bias) + piece.first_row();
    for (size_t t = 0; t < piece.tokens; ++t)
      kernels().add(sums + t * kTaskRows, bias, piece.rows, sums + t * kTaskRows);
  }

 private:
  const PackedMatrix& matrix(size_t i) const { return work_.weights[projections_[i].matrix]; }

  void prepare(const Operand& operand, size_t token, float* row) const {
    const float* x = work_.memory.row(operand.x, token);
    if (const auto& addition = operand.addition) {
      const float* branch = work_.memory.row(addition->branch, token);
      float* sum = work_.memory.row(addition->sum, token);
      kernels().add(x, work_.normed(kernels(), addition->branch_norm, branch, columns_, row), columns_, sum);
      if (addition->scale != 1) kernels().scale(sum, addition->scale, columns_, sum);
      x = sum;
    }
    x = work_.normed(kernels(), operand.norm, x, columns_, row);
    for (size_t i = 0; i < projections_.size(); ++i) {
      if (shared_.is_first_user[i]) routines_[i]->format->prepare(x, token, shared_.inputs[i]);
    }
  }

  Workspace& work_;
  std::span<const Projection> projections_;
  size_t columns_;
  size_t tokens_;
  size_t token_runs_;
  size_t piece_tiles_;
  SharedInputs shared_;
  std::array<const Routine*, kMaxProjections> routines_{};
};

ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const Operand& operand,
                         std::span<const Projection> projections) {
  const Value& x = graph.values[operand.x];
  return {SharedInputs(Carver(), graph, projections, limits.rows(x.rows)).bytes, PieceScratch(Carver(), x.width).bytes};
}

}  // namespace

ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Linear& op) {
  return scratch_size(graph, limits, op.input, op.projections);
}

void run(Workspace& work, const Batch& batch, const ops::Linear& op) {
  size_t tiles = 0;
  for (const Projection& projection : op.projections) tiles += work.weights[projection.matrix].tile_count;
  const Projector projector(work, batch, OpKind::kLinear, op.input, op.projections, tiles);

  size_t pieces = 0;
  for (size_t i = 0; i < op.projections.size(); ++i) pieces += projector.piece_count(i);
  work.threads.for_each(pieces, [&](size_t index, size_t thread) {
    size_t i = 0;
    while (index >= projector.piece_count(i)) index -= projector.piece_count(i++);
    const Piece piece = projector.piece(i, index);
    float* sums = projector.scratch(thread).sums;
    projector.multiply(i, piece, sums);
    piece.store(sums, work.memory.row(op.outs[i], 0), work.width(op.outs[i]));
  });
}

ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::GatedLinear& op) {
  return scratch_size(graph, limits, op.input, std::array{op.gate, op.up});
}

void run(Workspace& work, const Batch& batch, const ops::GatedLinear& op) {
  const std::array projections{op.gate, op.up};
  const Projector projector(work, batch, OpKind::kGatedLinear, op.input, projections,
                            work.weights[op.up.matrix].tile_count);
  work.threads.for_each(projector.piece_count(0), [&](size_t index, size_t thread) {
    const Piece piece = projector.piece(0, index);
    const PieceScratch scratch = projector.scratch(thread);
    projector.multiply(0, piece, scratch.gate_sums);
    projector.multiply(1, piece, scratch.sums);
    piece.store_gated(projector.kernels(), op.activation, scratch.gate_sums, scratch.sums, work.memory.row(op.out, 0),
                      work.width(op.out));
  });
}

}  // namespace tovrin::cpu
