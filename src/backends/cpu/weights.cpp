#include "backends/cpu/weights.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/cpu/tiles.h"
#include "base/arithmetic.h"

namespace tovrin::cpu {
namespace {

static_assert(std::endian::native == std::endian::little, "model files and tiles are little-endian");

// One read from the file: large enough to amortise the call, small enough to be packed from L2.
constexpr size_t kReadBytes = size_t{128} << 10;

// Progress is reported, and cancelling noticed, after each run of this many bytes.
constexpr size_t kRunBytes = size_t{128} << 20;

size_t stream_bytes(const Tensor& matrix) {
  return round_up(ceil_div(matrix.rows, kTaskRows) * kTileRows * matrix.row_bytes(), 64);
}

size_t tiles_a_read(size_t tile_bytes) { return std::max<size_t>(1, kReadBytes / tile_bytes); }

void read_and_pack(const Tensor& source, const PackedMatrix& matrix, size_t first_tile, std::byte* staging) {
  const size_t tiles = std::min(tiles_a_read(matrix.tile_bytes), matrix.tile_count - first_tile);
  const size_t rows = std::min(tiles * kTileRows, matrix.rows - first_tile * kTileRows);
  const size_t row_bytes = source.row_bytes();
  source.read_rows(first_tile * kTileRows, rows, staging);
  std::memset(staging + rows * row_bytes, 0, (tiles * kTileRows - rows) * row_bytes);
  for (size_t tile = 0; tile < tiles; ++tile) {
    pack_tile(matrix.format, matrix.columns, staging + tile * matrix.tile_bytes, matrix.tile(first_tile + tile));
  }
}

}  // namespace

size_t PackedWeights::bytes(const Tensor& matrix) { return kTaskTiles * stream_bytes(matrix); }

size_t PackedWeights::staging_bytes(std::span<const Tensor> matrices) {
  size_t bytes = kReadBytes;
  for (const Tensor& matrix : matrices) bytes = std::max(bytes, kTileRows * matrix.row_bytes());
  return bytes;
}

PackedWeights::PackedWeights(std::span<const Tensor> matrices, ThreadPool& threads, const Progress& progress) {
  size_t total_bytes = 0;
  for (const Tensor& matrix : matrices) total_bytes += bytes(matrix);
  memory_ = PageBuffer(total_bytes);
  std::byte* next = memory_.data();
  for (const Tensor& matrix : matrices) {
    matrices_.push_back({matrix.format, matrix.rows, matrix.columns, ceil_div(matrix.rows, kTileRows),
                         kTileRows * matrix.row_bytes(), stream_bytes(matrix), next});
    next += bytes(matrix);
  }

  struct Read {
    MatrixId matrix;
    size_t first_tile;
  };
  std::vector<Read> run;
  const size_t thread_bytes = staging_bytes(matrices);
  const PageBuffer staging(thread_bytes * threads.size());
  const auto finish_run = [&](size_t done_bytes) {
    threads.for_each(run.size(), [&](size_t item, size_t thread) {
      const auto [id, first_tile] = run[item];
      read_and_pack(matrices[id], matrices_[id], first_tile, staging.data() + thread * thread_bytes);
    });
    run.clear();
    if (progress) progress("loading", done_bytes, total_bytes);
  };
  for (MatrixId id = 0; id < matrices_.size(); ++id) {
    const PackedMatrix& matrix = matrices_[id];
    for (size_t tile = 0; tile < matrix.tile_count; tile += tiles_a_read(matrix.tile_bytes)) {
      if (run.size() * kReadBytes >= kRunBytes) {
        finish_run(static_cast<size_t>(matrix.data - memory_.data()) + tile * matrix.tile_bytes);
      }
      run.push_back({id, tile});
    }
  }
  finish_run(total_bytes);
}

}  // namespace tovrin::cpu
