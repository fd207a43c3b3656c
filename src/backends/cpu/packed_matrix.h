#pragma once

#include <functional>
#include <span>
#include <vector>

#include "backends/cpu/matmul.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "formats/tensor.h"

namespace tovrin::cpu {

// A matrix as tiles: the file's bits in another order, with rows of zeros to fill the last tile.
//
// Tiles are dealt out to kTaskTiles streams like cards, so that a task takes one from each, and consecutive tasks carry
// on along all of them. On Zen 3, a core reads four long streams about 30% faster than one. Zen 5 is 10% to 40% faster
// on one, and gets its tiles in order.
struct PackedMatrix {
  WeightFormat format = WeightFormat::F32;
  size_t rows = 0;
  size_t columns = 0;
  size_t tile_count = 0;
  size_t tile_bytes = 0;
  size_t stream_bytes = 0;
  std::byte* data = nullptr;
  bool one_stream = false;

  // A tensor at `data`, or the first expert of a stack.
  static PackedMatrix of(const Tensor& tensor, std::byte* data = nullptr);

  size_t bytes() const { return kTaskTiles * stream_bytes; }

  // From one tile of a task to the next.
  size_t tile_stride() const { return one_stream ? tile_bytes : stream_bytes; }

  std::byte* tile(size_t index) const {
    if (one_stream) return data + index * tile_bytes;
    return data + index % kTaskTiles * stream_bytes + index / kTaskTiles * tile_bytes;
  }

  // The experts of a stack lie one after another, so each is a single range of memory.
  PackedMatrix expert(size_t index) const {
    PackedMatrix result = *this;
    result.data += index * bytes();
    return result;
  }
};

// Reads tensors and packs them, with all threads.
class Packer {
 public:
  // What each thread needs.
  static size_t staging_bytes(std::span<const Tensor> sources);

  Packer(std::span<const Tensor> sources, ThreadPool& threads);

  // Queues one expert of a stack, or a whole matrix as expert 0. Calls `run_is_full()` whenever so much is queued that
  // it is time to finish the run. Bytes that belong to no tile are left as they are.
  void add(const Tensor& source, size_t expert, const PackedMatrix& to, const std::function<void()>& run_is_full = {});

  // Packs all that is queued, and returns the bytes of its tiles.
  size_t finish_run();

 private:
  struct Read {
    const Tensor* source;
    size_t first_row;  // of the expert, in the source
    PackedMatrix to;
    size_t first_tile;
    size_t tiles;
  };

  ThreadPool& threads_;
  size_t thread_bytes_;
  PageBuffer staging_;
  std::vector<Read> run_;
  size_t run_bytes_ = 0;
};

}  // namespace tovrin::cpu
