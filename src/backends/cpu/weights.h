#pragma once

#include <span>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/packed_matrix.h"
#include "base/progress.h"
#include "graph/graph.h"

namespace tovrin::cpu {

// The one resident copy of a graph's matrices, in the order that the ops read them.
class PackedWeights {
 public:
  static size_t bytes(const Tensor& matrix) { return matrix.experts * PackedMatrix::of(matrix).bytes(); }

  PackedWeights(std::span<const Tensor> matrices, ThreadPool& threads, const Progress& progress);

  const PackedMatrix& operator[](MatrixId id) const { return matrices_[id]; }
  PackedMatrix expert(MatrixId id, size_t index) const { return matrices_[id].expert(index); }

 private:
  PageBuffer memory_;
  std::vector<PackedMatrix> matrices_;
};

}  // namespace tovrin::cpu
