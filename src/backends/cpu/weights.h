#pragma once

#include <span>
#include <vector>

#include "backends/cpu/expert_pack.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/packed_matrix.h"
#include "base/progress.h"
#include "graph/graph.h"

namespace tovrin::cpu {

// The one resident copy of a graph's matrices, in the order that the ops read them. Stacks of experts may be left to
// a pack, which must outlive this.
class PackedWeights {
 public:
  static size_t bytes(const Tensor& matrix) { return matrix.experts * PackedMatrix::of(matrix).bytes(); }

  PackedWeights(std::span<const Tensor> matrices, ThreadPool& threads, const Progress& progress,
                const ExpertPack* pack = nullptr, bool one_stream = false);

  const PackedMatrix& operator[](MatrixId id) const { return matrices_[id]; }

  PackedMatrix expert(MatrixId id, size_t index) const {
    PackedMatrix matrix = matrices_[id];
    if (matrix.data != nullptr) return matrix.expert(index);
    matrix.data = pack_->address(id, index);
    return matrix;
  }

 private:
  const ExpertPack* pack_;
  PageBuffer memory_;
  std::vector<PackedMatrix> matrices_;  // with no data if they are in the pack
};

}  // namespace tovrin::cpu
