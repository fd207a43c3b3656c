#pragma once

#include "backends/cpu/loops/vectors.h"

namespace tovrin::cpu {

// Fetches the next chunk of a task's weights a few lines at a time, while this one is multiplied.
class ChunkPrefetcher {
 public:
  TOVRIN_INLINE ChunkPrefetcher(const MatmulTask& task, size_t next_block, size_t row_blocks, size_t block_bytes,
                                size_t bytes_a_call)
      : next_(task.tiles + (task.one_stream && next_block == row_blocks ? task.tile_count * task.tile_stride
                                                                        : next_block * block_bytes)),
        tile_stride_(task.tile_stride),
        bytes_a_call_(bytes_a_call) {}

  TOVRIN_INLINE void fetch() {
    for (due_ += bytes_a_call_; fetched_ < due_; fetched_ += 64) {
      TOVRIN_UNROLL
      for (size_t tile = 0; tile < kTaskTiles; ++tile) __builtin_prefetch(next_ + tile * tile_stride_ + fetched_, 0, 2);
    }
  }

 private:
  const std::byte* next_;
  size_t tile_stride_;
  size_t bytes_a_call_;
  size_t fetched_ = 0;
  size_t due_ = 0;
};

}  // namespace tovrin::cpu
