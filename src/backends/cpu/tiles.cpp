#include "backends/cpu/tiles.h"

#include <array>
#include <cstring>

#include "backends/cpu/instruction_sets.h"

namespace tovrin::cpu {
namespace {

// Copies the same piece of each of a tile's rows to adjacent places, and returns the end.
template <size_t kBytes>
std::byte* gather_rows(const std::byte* first, size_t row_bytes, std::byte* out) {
#pragma GCC unroll 16
  for (size_t row = 0; row < kTileRows; ++row) std::memcpy(out + row * kBytes, first + row * row_bytes, kBytes);
  return out + kTileRows * kBytes;
}

}  // namespace

void pack_tile(WeightFormat format, size_t columns, std::byte* rows, std::byte* tile) {
  const TileLayout layout = portable_kernels(format).layout;
  const size_t block_bytes = format_info(format).block_bytes;
  const size_t row_bytes = format_info(format).row_bytes(columns);
  for (std::byte* block = rows; block < rows + row_bytes; block += block_bytes) {
    if (layout.rearrange != nullptr) {
      for (size_t row = 0; row < kTileRows; ++row) layout.rearrange(block + row * row_bytes);
    }
    for (size_t half = 0; half < layout.halves; ++half) {
      tile = gather_rows<2>(block + layout.halves_at + 2 * half, row_bytes, tile);
    }
    const std::byte* words = block + layout.words_at;
    for (size_t word = 0; word < layout.words; ++word) {
      tile = layout.word_bytes == 4 ? gather_rows<4>(words + 4 * word, row_bytes, tile)
                                    : gather_rows<2>(words + 2 * word, row_bytes, tile);
    }
  }
}

void decode_tile_row(WeightFormat format, size_t columns, const std::byte* tile, size_t row, float* out) {
  const TileLayout& layout = portable_kernels(format).layout;
  const FormatInfo& info = format_info(format);
  const auto take = [&](std::byte* to, size_t pieces, size_t bytes) {
    for (size_t piece = 0; piece < pieces; ++piece, tile += kTileRows * bytes) {
      std::memcpy(to + piece * bytes, tile + row * bytes, bytes);
    }
  };
  std::array<std::byte, 256> block{};
  for (size_t column = 0; column < columns; column += info.block_weights) {
    take(block.data() + layout.halves_at, layout.halves, 2);
    take(block.data() + layout.words_at, layout.words, layout.word_bytes);
    if (layout.restore != nullptr) layout.restore(block.data());
    info.decode(block.data(), {out + column, info.block_weights});
  }
}

}  // namespace tovrin::cpu
