// What the matrix kernels are given. They work on raw memory, allocate nothing and know no threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "quant/format.h"

namespace tovrin::cpu {

// A tile is this many rows of a matrix, one in each SIMD lane, so that no product needs a horizontal sum.
inline constexpr size_t kTileRows = 16;

// Inputs are stored as [chunk of columns][token], which the loops then read as one stream.
inline constexpr size_t kChunkColumns = 256;

// The most that one call multiplies. Tuned on Zen 3: the expanded weights stay in L1 and the sums in L2.
inline constexpr size_t kTaskTiles = 4;
inline constexpr size_t kTaskRows = kTaskTiles * kTileRows;
inline constexpr size_t kTaskTokens = 256;

// Up to this many tokens, weights are expanded in registers. More share an expanded copy in memory. Tuned
// on Zen 3.
inline constexpr size_t kFewTokens = 5;

// Rows of activations, in the form that one weight format's kernels want.
struct MatmulInput {
  std::byte* data;  // aligned to 64 bytes
  size_t tokens;
  size_t columns;
};

// A part of one such row, for loops/triple_product.h.
struct alignas(64) TripleChunk {
  static constexpr size_t kColumns = 192;

  [[gnu::always_inline]] static size_t input_bytes(size_t tokens, size_t columns) {
    return (columns + kColumns - 1) / kColumns * tokens * sizeof(TripleChunk);
  }

  float values[kColumns];  // divided by `length`
  float length;
  float pair_sum;
};

struct MatmulTask {
  const std::byte* tiles;
  size_t tile_stride;  // in bytes
  size_t tile_count;
  MatmulInput input;
  size_t first_token;
  size_t tokens;
  float* sums;              // written: [tokens][kTaskRows], aligned to 64 bytes
  bool one_stream = false;  // the tiles adjoin, and the next task's follow them
};

// `multiply_few` and `multiply_many` give the same bits for a token, whatever other tokens and tiles are in the task.
struct FormatKernels {
  WeightFormat format;
  size_t (*input_bytes)(size_t tokens, size_t columns);
  void (*prepare)(const float* row, size_t token, const MatmulInput& input);
  void (*multiply_few)(const MatmulTask& task);
  void (*multiply_many)(const MatmulTask& task);
  bool gains_from_one_stream = false;

  // With spare adders these are faster for many tokens, but slower for few, and their bits differ. So they suit only an
  // encoder, whose steps are all large.
  const FormatKernels* in_triples = nullptr;
};

}  // namespace tovrin::cpu
