#include "backends/cpu/packed_matrix.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "backends/cpu/tiles.h"
#include "base/arithmetic.h"

namespace tovrin::cpu {
namespace {

static_assert(std::endian::native == std::endian::little, "model files and tiles are little-endian");

// One read from the file: large enough to amortise the call, small enough to be packed from L2.
constexpr size_t kReadBytes = size_t{128} << 10;

// Progress is reported, and cancelling noticed, after each run of this many bytes.
constexpr size_t kRunBytes = size_t{128} << 20;

}  // namespace

PackedMatrix PackedMatrix::of(const Tensor& tensor, std::byte* data) {
  const size_t rows = tensor.rows / tensor.experts;
  const size_t tile_bytes = kTileRows * tensor.row_bytes();
  return {.format = tensor.format,
          .rows = rows,
          .columns = tensor.columns,
          .tile_count = ceil_div(rows, kTileRows),
          .tile_bytes = tile_bytes,
          .stream_bytes = round_up(ceil_div(rows, kTaskRows) * tile_bytes, 64),
          .data = data};
}

size_t Packer::staging_bytes(std::span<const Tensor> sources) {
  size_t bytes = kReadBytes;
  for (const Tensor& source : sources) bytes = std::max(bytes, kTileRows * source.row_bytes());
  return bytes;
}

Packer::Packer(std::span<const Tensor> sources, ThreadPool& threads)
    : threads_(threads), thread_bytes_(staging_bytes(sources)), staging_(thread_bytes_ * threads.size()) {}

void Packer::add(const Tensor& source, size_t expert, const PackedMatrix& to,
                 const std::function<void()>& run_is_full) {
  const size_t tiles_a_read = std::max<size_t>(1, kReadBytes / to.tile_bytes);
  for (size_t tile = 0; tile < to.tile_count; tile += tiles_a_read) {
    if (run_is_full && run_bytes_ >= kRunBytes) run_is_full();
    run_.push_back({&source, expert * to.rows, to, tile, std::min(tiles_a_read, to.tile_count - tile)});
    run_bytes_ += run_.back().tiles * to.tile_bytes;
  }
}

size_t Packer::finish_run() {
  threads_.for_each(run_.size(), [&](size_t item, size_t thread) {
    const auto& [source, first_row, to, first_tile, tiles] = run_[item];
    std::byte* staging = staging_.data() + thread * thread_bytes_;
    const size_t rows = std::min(tiles * kTileRows, to.rows - first_tile * kTileRows);
    const size_t row_bytes = to.tile_bytes / kTileRows;
    source->read_rows(first_row + first_tile * kTileRows, rows, staging);
    std::memset(staging + rows * row_bytes, 0, (tiles * kTileRows - rows) * row_bytes);
    for (size_t tile = 0; tile < tiles; ++tile) {
      pack_tile(to.format, to.columns, staging + tile * to.tile_bytes, to.tile(first_tile + tile));
    }
  });
  run_.clear();
  return std::exchange(run_bytes_, 0);
}

}  // namespace tovrin::cpu
