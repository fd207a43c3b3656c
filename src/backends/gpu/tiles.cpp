#include "backends/gpu/tiles.h"

#include <array>
#include <cstring>

#include "backends/cpu/tiles.h"
#include "backends/gpu/shaders/interface.h"
#include "base/arithmetic.h"
#include "base/error.h"

namespace tovrin::gpu {
namespace {

static_assert(kTileRows == cpu::kTileRows);

constexpr size_t kPlaneBytes = size_t{4} * kTileRows;  // one word of each row

struct BlockLayout {
  size_t slices, shorts, words, codes_at, code_words;
};

BlockLayout block_layout(WeightFormat format) {
#define LAYOUT(name, slices, shorts, words, codes_at, code_words, extras) \
  if (format == WeightFormat::name) return {slices, shorts, words, codes_at, code_words};
#include "backends/gpu/shaders/formats/layouts.inc"
#undef LAYOUT
  fail("the GPU has no layout for {}", format_info(format).name);
}

void pack_float_planes(const Tensor& matrix, const std::byte* rows, std::byte* tile) {
  const size_t row_bytes = matrix.row_bytes();
  std::memset(tile + row_bytes / 4 * kPlaneBytes, 0, tile_bytes(matrix) - row_bytes / 4 * kPlaneBytes);
  for (size_t at = 0; at < row_bytes; at += 4) {
    for (size_t row = 0; row < kTileRows; ++row) {
      std::byte* to = tile + at * kTileRows + 4 * row;
      const std::byte* from = rows + row * row_bytes + at;
      at + 4 <= row_bytes ? std::memcpy(to, from, 4) : std::memcpy(to, from, 2);
    }
  }
}

// Turns [field][row] into [row][field], in place.
template <typename Field, size_t kFields>
void join_by_row(std::byte* planes) {
  std::array<std::array<Field, kTileRows>, kFields> apart{};
  std::array<std::array<Field, kFields>, kTileRows> joined{};
  std::memcpy(&apart, planes, sizeof apart);
  for (size_t row = 0; row < kTileRows; ++row) {
    for (size_t field = 0; field < kFields; ++field) joined[row][field] = apart[field][row];
  }
  std::memcpy(planes, &joined, sizeof joined);
}

void join_runs(const BlockLayout& layout, std::byte* block, std::byte* words) {
  if (layout.shorts == 2 && layout.codes_at == 3) {
    join_by_row<uint16_t, 2>(block);
    join_by_row<uint32_t, 4>(block);
  }
  for (size_t slice = 0; slice < layout.slices; ++slice) {
    std::byte* const codes = words + (layout.codes_at + slice * layout.code_words) * kPlaneBytes;
    size_t word = 0;
    for (; word + 4 <= layout.code_words; word += 4) join_by_row<uint32_t, 4>(codes + word * kPlaneBytes);
    if (word + 2 <= layout.code_words) join_by_row<uint32_t, 2>(codes + word * kPlaneBytes);
  }
}

}  // namespace

uint64_t tile_bytes(const Tensor& matrix) {
  return kTileRows * format_info(matrix.format).row_bytes(round_up(matrix.columns, kSliceColumns));
}

void pack_tile(const Tensor& matrix, const std::byte* rows, std::byte* tile) {
  const FormatInfo& format = format_info(matrix.format);
  format.is_float() ? pack_float_planes(matrix, rows, tile) : cpu::pack_tile(matrix.format, matrix.columns, rows, tile);

  const BlockLayout layout = block_layout(matrix.format);
  const size_t block_bytes = kTileRows * format.row_bytes(layout.slices * kSliceColumns);
  for (std::byte *block = tile, *end = tile + tile_bytes(matrix); block < end; block += block_bytes) {
    join_runs(layout, block, block + block_bytes - layout.words * kPlaneBytes);
  }
}

}  // namespace tovrin::gpu
