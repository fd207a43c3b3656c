#pragma once

#include <span>
#include <vector>

#include "backends/backend.h"
#include "backends/host_memory.h"

namespace tovrin::reference {

class ReferenceExecutor final : public Executor {
 public:
  static uint64_t scratch_bytes(const Graph& graph, const StepLimits& limits);

  ReferenceExecutor(const Graph& graph, const Plan& plan, const Backend& backend, const Progress& progress);

  void run(const Batch& batch, std::span<const Op> ops) override;
  std::span<const float> read(const Batch& batch, ValueId value) override { return memory_.read(batch, value); }

 private:
  void run(const Batch& batch, const ops::Embed& op);
  void run(const Batch& batch, const ops::Linear& op);
  void run(const Batch& batch, const ops::GatedLinear& op);
  void run(const Batch& batch, const ops::RopeStore& op);
  void run(const Batch& batch, const ops::Attention& op);
  void run(const Batch& batch, const ops::SelectRows& op);
  void run(const Batch& batch, const ops::Softcap& op);

  std::span<float> row(ValueId value, size_t row) const {
    return {memory_.row(value, row), graph_.values[value].width};
  }
  void decode_row(MatrixId matrix, size_t row, std::span<float> out) const;
  void apply(const std::optional<Norm>& norm, std::span<float> x) const;

  // Fills `inputs_`, and returns the number of rows.
  size_t evaluate(const Batch& batch, const Operand& operand);

  // Calls `use(row, feature, result)` for each row of `inputs_` and each row of the matrix.
  template <typename Use>
  void project(const Projection& projection, size_t rows, const Use& use);

  // A position's keys for every head, then its values.
  std::span<uint16_t> stored(StateId state, const Sequence& sequence, size_t position) const;

  const Graph& graph_;
  HostMemory memory_;
  std::vector<PageBuffer> matrices_;  // as the file has them
  std::vector<float> inputs_;
  std::vector<float> line_;  // one row of a matrix, or of keys
  std::vector<float> turns_;
  std::vector<double> weights_;  // of one query's keys
};

}  // namespace tovrin::reference
