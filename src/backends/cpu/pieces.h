// How the ops with matrices cut their products into tasks.
#pragma once

#include <algorithm>
#include <bit>

#include "backends/cpu/ops.h"
#include "base/arithmetic.h"

namespace tovrin::cpu {

// Some tiles of a matrix, times some of the tokens.
struct Piece {
  size_t first_tile;
  size_t rows;  // without the padding
  size_t first_token;
  size_t tokens;

  // The `index`th run of `tiles` tiles.
  Piece(const PackedMatrix& matrix, size_t tiles, size_t index, size_t first, size_t count)
      : first_tile(index * tiles),
        rows(std::min(tiles * kTileRows, matrix.rows - first_row())),
        first_token(first),
        tokens(count) {}

  size_t first_row() const { return first_tile * kTileRows; }

  // Writes [tokens][kTaskRows].
  void multiply(const Routine& routine, const PackedMatrix& matrix, const MatmulInput& input, float* sums) const {
    routine.multiply({.tiles = matrix.tile(first_tile),
                      .tile_stride = matrix.tile_stride(),
                      .tile_count = ceil_div(rows, kTileRows),
                      .input = input,
                      .first_token = first_token,
                      .tokens = tokens,
                      .sums = sums,
                      .one_stream = matrix.one_stream});
  }

  // These two write the piece's part of `out`, which has `width` floats for each token of the input.
  void store(const float* sums, float* out, size_t width) const {
    for (size_t t = 0; t < tokens; ++t) std::copy_n(sums + t * kTaskRows, rows, place(out, width, t));
  }

  void store_gated(const Kernels& kernels, Activation activation, const float* gate_sums, const float* sums, float* out,
                   size_t width) const {
    const auto gate = activation == Activation::kSilu ? kernels.silu_gate : kernels.gelu_gate;
    for (size_t t = 0; t < tokens; ++t)
      gate(gate_sums + t * kTaskRows, sums + t * kTaskRows, rows, place(out, width, t));
  }

 private:
  float* place(float* out, size_t width, size_t t) const { return out + (first_token + t) * width + first_row(); }
};

// Divides kTaskTiles, so that a piece's tiles are evenly spaced in memory.
inline size_t tiles_a_piece(size_t tiles, size_t threads) {
  return std::bit_floor(std::clamp<size_t>(tiles / (kLeastTasksAThread * threads), 1, kTaskTiles));
}

struct PieceScratch {
  float* sums;
  float* gate_sums;
  float* row;
  size_t bytes;

  PieceScratch(Carver carver, size_t columns)
      : sums(carver.take<float>(kTaskTokens * kTaskRows)),
        gate_sums(carver.take<float>(kTaskTokens * kTaskRows)),
        row(carver.take<float>(columns)),
        bytes(carver.bytes()) {}
};

}  // namespace tovrin::cpu
