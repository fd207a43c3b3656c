#pragma once

#include <span>
#include <vector>

#include "backends/backend.h"
#include "backends/host_memory.h"

namespace tovrin::reference {

class ReferenceExecutor final : public Executor {
 public:
  static uint64_t scratch_bytes(const Graph& graph, const StepLimits& limits);
  static size_t position_bytes(const AttentionState& state);
  static size_t state_floats(const DeltaNetSettings& state);

  ReferenceExecutor(const Graph& graph, const Plan& plan, const Backend& backend, const Progress& progress);

  void run(const Batch& batch, std::span<const Op> ops) override;
  std::span<const float> read(const Batch& batch, ValueId value) override { return memory_.read(batch, value); }
  void write(ValueId value, std::span<const float> rows) override { memory_.write(value, rows); }

 private:
  void run(const Batch& batch, const ops::Embed& op);
  void run(const Batch& batch, const ops::Linear& op);
  void run(const Batch& batch, const ops::GatedLinear& op);
  void run(const Batch& batch, const ops::RopeStore& op);
  void run(const Batch& batch, const ops::Attention& op);
  void run(const Batch& batch, const ops::SelectRows& op);
  void run(const Batch& batch, const ops::Softcap& op);
  void run(const Batch& batch, const ops::Route& op);
  void run(const Batch& batch, const ops::Experts& op);
  void run(const Batch& batch, const ops::DeltaNet& op);
  void run(const Batch& batch, const ops::Mix& op);
  void run(const Batch& batch, const ops::LayerNorm& op);
  void run(const Batch& batch, const ops::Activate& op);
  void run(const Batch& batch, const ops::Pool& op);

  std::span<float> row(ValueId value, size_t row) const {
    return {memory_.row(value, row), graph_.values[value].width};
  }
  void decode_row(MatrixId matrix, size_t row, std::span<float> out) const;
  void apply(const std::optional<Norm>& norm, std::span<float> x) const;
  static double inverse_rms(std::span<const float> x, float epsilon);

  // Fills `inputs_`, and returns the number of rows.
  size_t evaluate(const Batch& batch, const Operand& operand);

  // Calls `use(row, feature, result)` for each row of `inputs_` and each row of the matrix.
  template <typename Use>
  void project(const Projection& projection, size_t rows, const Use& use);

  // One row of a matrix times `x`.
  double multiply(MatrixId matrix, size_t row, std::span<const float> x);

  // A position holds its keys for every head, then its values.
  enum class Cached { kKey, kValue };
  struct CachedHead {
    const FormatInfo& format;
    std::byte* blocks;
    std::span<float> floats;  // room in `line_` for whole blocks
  };
  CachedHead cached(StateId state, const Sequence& sequence, size_t position, Cached part, size_t kv_head);

  // Puts row `r` through the convolution, into `hidden_`, and moves the history on.
  void convolve(const ops::DeltaNet& op, size_t r, std::span<float> history);
  void update_head(const ops::DeltaNet& op, size_t r, size_t head, std::span<float> matrix);

  const Graph& graph_;
  HostMemory memory_;
  std::vector<PageBuffer> matrices_;  // as the file has them
  std::vector<float> inputs_;
  std::vector<float> line_;  // one row of a matrix, or one head of the cache
  std::vector<float> turns_;
  std::vector<float> hidden_;     // an op's results for one row, on their way
  std::vector<float> recurrent_;  // one layer's state
  std::vector<double> sums_;      // of one row
  std::vector<double> weights_;   // of one query's keys
};

}  // namespace tovrin::reference
