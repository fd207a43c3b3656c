#include "backends/cpu/tiles.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/formats/format_list.h"
#include "backends/cpu/isa/portable.h"
#include "base/error.h"

namespace tovrin::cpu {
namespace {

using RowWords = Portable::Words;  // a word from each of four rows

// Copies the same piece of each of a tile's rows to adjacent places.
template <size_t kBytes>
void gather_rows(const std::byte* first, size_t row_bytes, std::byte* out) {
  TOVRIN_UNROLL
  for (size_t row = 0; row < kTileRows; ++row) std::memcpy(out + row * kBytes, first + row * row_bytes, kBytes);
}

// Four words from each of four rows.
TOVRIN_INLINE void transpose(const std::byte* first, size_t row_bytes, RowWords* out) {
  const auto row = [&](size_t index) { return Vectors<Portable>::load<RowWords>(first + index * row_bytes); };
  const auto low = [](RowWords a, RowWords b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto high = [](RowWords a, RowWords b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
  out[0] = low(low(row(0), row(2)), low(row(1), row(3)));
  out[1] = high(low(row(0), row(2)), low(row(1), row(3)));
  out[2] = low(high(row(0), row(2)), high(row(1), row(3)));
  out[3] = high(high(row(0), row(2)), high(row(1), row(3)));
}

template <class Format>
void pack_blocks(const std::byte* rows, size_t row_bytes, std::byte* tile) {
  using Packed = PackedBlock<Portable, Format>;
  constexpr TileLayout kLayout = Format::kLayout;
  for (const std::byte* block = rows; block < rows + row_bytes; block += Packed::kJoinedBytes / kTileRows) {
    for (size_t at = 0; at < kLayout.shorts * kLayout.short_bytes; at += kLayout.short_bytes) {
      gather_rows<kLayout.short_bytes>(block + kLayout.shorts_at + at, row_bytes, tile + at * kTileRows);
    }
    for (size_t row = 0; row < kTileRows; row += 4) {
      std::array<RowWords, kLayout.words> words;
      for (size_t next = 0; next < kLayout.words; next += 4) {
        const size_t word = std::min(next, kLayout.words - 4);
        transpose(block + row * row_bytes + kLayout.words_at + 4 * word, row_bytes, &words[word]);
      }
      if constexpr (requires { Format::rearrange(words.data(), words.data()); }) {
        const auto file = words;
        Format::rearrange(file.data(), words.data());
      }
      for (size_t word = 0; word < kLayout.words; ++word) {
        std::memcpy(tile + Packed::kWordsAt + word * Packed::kWordBytes + 4 * row, &words[word], sizeof(RowWords));
      }
    }
    tile += Packed::kJoinedBytes;
  }
}

template <class Format>
void decode_blocks(const std::byte* tile, size_t row, std::span<float> out) {
  using Packed = PackedBlock<Portable, Format>;
  constexpr BlockShape kShape = Format::kShape;
  const size_t lane = row % 4;
  const auto signed_byte = [&](RowWords words, size_t index) {
    return static_cast<int8_t>(words[lane] >> index % 4 * 8);
  };

  typename Packed::WideWords wide{};
  for (size_t column = 0; column < out.size(); column += kShape.slice_columns()) {
    const auto block = Packed::at(tile, column / kShape.weights, row / 4, wide);
    if (column % kShape.weights == 0) block.widen(wide);
    RowWords codes[kShape.slice_quads()];
    Format::expand(block, column % kShape.weights / kSliceColumns, codes);
    for (size_t first = 0; first < kShape.slice_columns(); first += kShape.group_weights) {
      const size_t group = (column + first) % kShape.weights / kShape.group_weights;
      float step = Format::scale(block)[lane];
      float offset = 0;
      int zero = Format::kZero;
      if constexpr (requires { Format::kCentreCode; }) {  // whose minimum would be rounded
        offset = -Format::centre(block)[lane];
        zero = Format::kCentreCode;
      } else if constexpr (kShape.has_minimums()) {
        offset = Format::minimum_scale(block)[lane];
      }
      if constexpr (kShape.group_weights < kShape.weights) {
        step *= signed_byte(Format::group_scales(block, group / 4 * 4), group);
        if constexpr (kShape.has_minimums()) {
          offset *= signed_byte(Format::group_minimums(block, group / 4 * 4), group);
        }
      }
      for (size_t i = first; i < first + kShape.group_weights; ++i) {
        const int8_t code = signed_byte(codes[i / 4], i);
        const int value = kShape.is_signed() ? code : static_cast<uint8_t>(code) - zero;
        out[column + i] = step * static_cast<float>(value) - offset;
      }
    }
  }
}

// A tile of floats is [column][row].
template <size_t kBytes>
void pack_floats(const std::byte* rows, size_t row_bytes, std::byte* tile) {
  for (size_t at = 0; at < row_bytes; at += kBytes) gather_rows<kBytes>(rows + at, row_bytes, tile + at * kTileRows);
}

template <WeightFormat kFormat>
void decode_floats(const std::byte* tile, size_t row, std::span<float> out) {
  const FormatInfo& info = format_info(kFormat);
  for (size_t column = 0; column < out.size(); ++column) {
    info.decode(tile + (column * kTileRows + row) * info.block_bytes, out.subspan(column, 1));
  }
}

struct TileCodec {
  WeightFormat format;
  void (*pack)(const std::byte* rows, size_t row_bytes, std::byte* tile);
  void (*decode)(const std::byte* tile, size_t row, std::span<float> out);
};

template <class... Quantized>
const TileCodec& find_codec(WeightFormat format, FormatList<Quantized...> /*list*/) {
  static constexpr std::array kCodecs{
      TileCodec{WeightFormat::F32, pack_floats<4>, decode_floats<WeightFormat::F32>},
      TileCodec{WeightFormat::F16, pack_floats<2>, decode_floats<WeightFormat::F16>},
      TileCodec{WeightFormat::BF16, pack_floats<2>, decode_floats<WeightFormat::BF16>},
      TileCodec{Quantized::kFormat, pack_blocks<Quantized>, decode_blocks<Quantized>}...,
  };
  const auto codec = std::ranges::find(kCodecs, format, &TileCodec::format);
  TOVRIN_ASSERT(codec != kCodecs.end());
  return *codec;
}

}  // namespace

void pack_tile(WeightFormat format, size_t columns, const std::byte* rows, std::byte* tile) {
  find_codec(format, QuantizedFormats{}).pack(rows, format_info(format).row_bytes(columns), tile);
}

void decode_tile_row(WeightFormat format, size_t columns, const std::byte* tile, size_t row, float* out) {
  find_codec(format, QuantizedFormats{}).decode(tile, row, {out, columns});
}

}  // namespace tovrin::cpu
