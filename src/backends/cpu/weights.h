#pragma once

#include <span>
#include <vector>

#include "backends/cpu/kernels.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/thread_pool.h"
#include "graph/graph.h"

namespace tovrin::cpu {

// A matrix as tiles (see TileLayout): the file's bits in another order, with rows of zeros to fill the last tile.
//
// Tiles are dealt out to kTaskTiles streams like cards, so that a task takes one from each, and consecutive tasks carry
// on along all of them. On Zen 3, a core reads four long streams about 30% faster than one.
struct PackedMatrix {
  WeightFormat format = WeightFormat::F32;
  size_t rows = 0;
  size_t columns = 0;
  size_t tile_count = 0;
  size_t tile_bytes = 0;
  size_t stream_bytes = 0;
  std::byte* data = nullptr;

  std::byte* tile(size_t index) const {
    return data + index % kTaskTiles * stream_bytes + index / kTaskTiles * tile_bytes;
  }
};

// The one resident copy of a graph's matrices, in the order that the ops read them.
class PackedWeights {
 public:
  static size_t bytes(const Tensor& matrix);

  // What each thread needs while loading.
  static size_t staging_bytes(std::span<const Tensor> matrices);

  PackedWeights(std::span<const Tensor> matrices, ThreadPool& threads, const Progress& progress);

  const PackedMatrix& operator[](MatrixId id) const { return matrices_[id]; }

 private:
  PageBuffer memory_;
  std::vector<PackedMatrix> matrices_;
};

}  // namespace tovrin::cpu
