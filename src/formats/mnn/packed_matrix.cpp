#include "formats/mnn/packed_matrix.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "base/arithmetic.h"
#include "base/half.h"
#include "quant/q6_k.h"

namespace tovrin::mnn {
namespace {

// weight = scale * value + centre
struct UnpackedRow {
  size_t block = 0;
  std::vector<int8_t> values;
  std::vector<float> scales, centres;  // for each block
};

float as_half(float number) { return half_to_float(float_to_half(number)); }

[[noreturn]] void fail_unlike_gguf(const PackedMatrix& matrix) {
  fail("{}: {} has a block that gguf2mnn.py cannot have written. The file is damaged: download it again",
       matrix.file->path().string(), matrix.name);
}

// `codes` is followed by a spare byte.
void unpack_values(const PackedMatrix& matrix, const uint8_t* __restrict codes, size_t first_bit, UnpackedRow& row) {
  int8_t* __restrict values = row.values.data();
  const size_t count = row.values.size();
  const size_t bits = matrix.bits;
  const int middle = 1 << (bits - 1);
  codes += first_bit / 8;
  if (bits == 8) {
    for (size_t i = 0; i < count; ++i) values[i] = static_cast<int8_t>(codes[i] - 128);
  } else if (bits == 4 && count % 2 == 0) {
    for (size_t i = 0; i < count / 2; ++i) {
      values[2 * i] = static_cast<int8_t>((codes[i] >> 4) - 8);
      values[2 * i + 1] = static_cast<int8_t>((codes[i] & 15) - 8);
    }
  } else {
    for (size_t i = 0, bit = first_bit % 8; i < count; ++i, bit += bits) {
      const int window = codes[bit / 8] << 8 | codes[bit / 8 + 1];
      values[i] = static_cast<int8_t>((window >> (16 - bits - bit % 8) & (2 * middle - 1)) - middle);
    }
  }
  if (matrix.values.empty()) return;
  for (size_t i = 0; i < count; ++i) values[i] = matrix.values[static_cast<uint8_t>(values[i] + middle)];
}

void unpack_scales(const PackedMatrix& matrix, const std::byte* stored, std::vector<float>& numbers, UnpackedRow& row) {
  format_info(matrix.has_half_scales ? WeightFormat::F16 : WeightFormat::F32).decode(stored, numbers);
  if (!matrix.has_offsets) return static_cast<void>(std::ranges::copy(numbers, row.scales.begin()));
  for (size_t i = 0; i < row.scales.size(); ++i) {
    row.scales[i] = numbers[2 * i + 1];
    row.centres[i] = static_cast<float>(double{numbers[2 * i]} - matrix.origin * double{row.scales[i]});
  }
}

template <typename Value>
void append_to(std::byte*& out, const Value& value) {
  std::memcpy(out, &value, sizeof value);
  out += sizeof value;
}

// For Q4_0, Q8_0 and the affine formats: a scale, perhaps a centre, and the values.
void write_blocks(const PackedMatrix& matrix, const UnpackedRow& row, const FormatInfo& format, std::byte* out) {
  const bool in_halves = format.is_gguf() || format.format == WeightFormat::A4_64H;
  const bool in_nibbles = format.block_bytes < format.block_weights;
  const auto append_number = [&](float number) {
    if (!in_halves) return append_to(out, number);
    const uint16_t half = float_to_half(number);
    if (half_to_float(half) != number && !std::isnan(number)) fail_unlike_gguf(matrix);
    append_to(out, half);
  };
  const int8_t* values = row.values.data();
  for (size_t block = 0; block < row.scales.size(); ++block) {
    for (const int8_t* end = values + row.block; values < end;) {
      append_number(row.scales[block]);
      if (!format.is_gguf()) append_number(row.centres[block]);
      for (size_t done = 0; done < format.block_weights; done += 32, values += 32) {
        std::array<int8_t, 32> slice{};
        std::memcpy(slice.data(), values, sizeof slice);
        std::array<uint8_t, 16> nibbles{};
        for (size_t i = 0; i < 16; ++i) nibbles[i] = static_cast<uint8_t>((slice[i] + 8) | (slice[i + 16] + 8) << 4);
        in_nibbles ? append_to(out, nibbles) : append_to(out, slice);
      }
    }
  }
}

// Finds an fp16 number of which all sixteen scales are multiples that fit bytes, or were before they were rounded.
bool factor_scales(std::span<const float> scales, bool were_rounded, q6_k::Block& block) {
  const auto divides_all = [&](int half) {
    block.scale = static_cast<uint16_t>(half);
    const float step = half_to_float(block.scale);
    for (size_t group = 0; group < scales.size(); ++group) {
      const float multiple = step == 0 ? 0 : std::round(scales[group] / step);
      const bool fits = multiple >= -128 && multiple <= 127;  // false for NaN
      if (!fits || (were_rounded ? as_half(multiple * step) : multiple * step) != scales[group]) return false;
      block.group_scales[group] = static_cast<int8_t>(multiple);
    }
    return true;
  };
  const float greatest = std::ranges::max(scales, {}, [](float scale) { return std::abs(scale); });
  for (int multiple = 128; multiple > 0; --multiple) {  // ggml makes the greatest -128
    for (const int sign : {-1, 1}) {
      const uint16_t nearest = float_to_half(greatest / static_cast<float>(sign * multiple));
      if (divides_all(nearest) || divides_all(nearest + 1) || divides_all(nearest - 1)) return true;
    }
  }
  return false;
}

// gguf2mnn.py multiplies Q6_K's two levels of scales out. Taking them apart again saves four fifths of F32.
void write_q6_k(const PackedMatrix& matrix, const UnpackedRow& row, std::byte* out) {
  for (size_t first = 0; first < row.values.size(); first += 256) {
    q6_k::Block block{};
    if (!factor_scales(std::span(row.scales).subspan(first / 16, 16), matrix.has_half_scales, block))
      fail_unlike_gguf(matrix);
    unsigned all_codes = 0;
    for (size_t i = 0; i < 256; ++i) {
      const auto code = static_cast<uint8_t>(row.values[first + i] + 32);
      block.nibbles[i / 128 * 64 + i % 64] |= static_cast<uint8_t>((code & 15) << (i / 64 % 2 * 4));
      block.high_bits[i / 128 * 32 + i % 32] |= static_cast<uint8_t>(code >> 4 << (i / 32 % 4 * 2));
      all_codes |= code;
    }
    if (all_codes > 63) fail_unlike_gguf(matrix);
    append_to(out, block);
  }
}

void write_floats(const UnpackedRow& row, std::byte* out) {
  for (size_t i = 0; i < row.values.size(); ++i) {
    append_to(out, row.scales[i / row.block] * static_cast<float>(row.values[i]) + row.centres[i / row.block]);
  }
}

WeightFormat smallest_format(const PackedMatrix& matrix, size_t block) {
  using enum WeightFormat;
  const bool was_symmetric_gguf = matrix.is_from_gguf && !matrix.has_offsets;
  if (was_symmetric_gguf && block == 16 && matrix.columns % 256 == 0) return Q6_K;
  if (block % 32 != 0) return F32;
  const bool fits_nibbles =
      matrix.bits <= 4 && std::ranges::all_of(matrix.values, [](int8_t value) { return value >= -8 && value < 8; });
  if (was_symmetric_gguf || (matrix.has_half_scales && !matrix.has_offsets)) return fits_nibbles ? Q4_0 : Q8_0;
  if (block % 64 != 0) return fits_nibbles ? A4_32 : A8_32;
  if (!fits_nibbles) return A8_64;
  if (matrix.has_half_scales && matrix.origin == 0) return A4_64H;
  return block % 128 == 0 ? A4_128 : A4_64;
}

void read_packed_rows(const PackedMatrix& matrix, size_t block, const FormatInfo& format, size_t first, size_t count,
                      std::byte* out) {
  constexpr size_t kRunWeights = 128 << 10;  // amortises the reads, and stays in cache
  const size_t blocks = matrix.columns / block;
  const size_t row_bits = matrix.columns * matrix.bits;
  const size_t row_scale_bytes = blocks * matrix.bytes_a_block();
  UnpackedRow row{block, std::vector<int8_t>(matrix.columns), std::vector<float>(blocks), std::vector<float>(blocks)};
  std::vector<float> numbers(blocks * (matrix.has_offsets ? 2 : 1));
  std::vector<uint8_t> codes;
  std::vector<std::byte> scales;
  for (size_t rows = 0; count > 0; first += rows, count -= rows) {
    rows = std::min(count, ceil_div(kRunWeights, matrix.columns));
    const size_t first_bit = first * row_bits % 8;
    codes.resize(ceil_div(first_bit + rows * row_bits, 8) + 1);
    scales.resize(rows * row_scale_bytes);
    matrix.file->read(matrix.codes_at + first * row_bits / 8,
                      std::as_writable_bytes(std::span(codes).first(codes.size() - 1)));
    matrix.file->read(matrix.scales_at + first * row_scale_bytes, scales);
    for (size_t i = 0; i < rows; ++i, out += format.row_bytes(matrix.columns)) {
      unpack_values(matrix, codes.data(), first_bit + i * row_bits, row);
      unpack_scales(matrix, &scales[i * row_scale_bytes], numbers, row);
      if (format.is_float()) {
        write_floats(row, out);
      } else if (format.format == WeightFormat::Q6_K) {
        write_q6_k(matrix, row, out);
      } else {
        write_blocks(matrix, row, format, out);
      }
    }
  }
}

size_t checked_block(const PackedMatrix& matrix) {
  check_shape(matrix.name, matrix.rows, matrix.columns);
  check_extent(matrix.name, *matrix.file, matrix.codes_at, ceil_div(matrix.rows * matrix.columns * matrix.bits, 8));
  check_extent(matrix.name, *matrix.file, matrix.scales_at, matrix.scale_bytes);
  const size_t blocks = matrix.scale_bytes / (matrix.rows * matrix.bytes_a_block());
  if (blocks == 0 || matrix.scale_bytes != matrix.rows * blocks * matrix.bytes_a_block() ||
      matrix.columns % blocks != 0) {
    fail("{} has {} bytes of scales, which cannot be shared among {} rows of {}. Download the model again", matrix.name,
         matrix.scale_bytes, matrix.rows, matrix.columns);
  }
  return matrix.columns / blocks;
}

}  // namespace

bool may_be_from_gguf(const PackedMatrix& matrix) {
  const size_t block = checked_block(matrix);
  if (block != 32) return block == 16 && matrix.bits > 4;
  if (matrix.has_offsets || matrix.has_half_scales) return true;
  std::vector<float> scales(std::min<size_t>(matrix.scale_bytes / sizeof(float), 64));
  matrix.file->read(matrix.scales_at, std::as_writable_bytes(std::span(scales)));
  return std::ranges::all_of(scales, [](float scale) { return as_half(scale) == scale; });
}

Tensor unpacked(PackedMatrix matrix) {
  const size_t block = checked_block(matrix);
  if (!matrix.values.empty()) matrix.values.resize(size_t{1} << matrix.bits);
  Tensor tensor{matrix.name, smallest_format(matrix, block), matrix.rows, matrix.columns};
  tensor.read_rows = [matrix = std::make_shared<const PackedMatrix>(std::move(matrix)), block,
                      format = format_info(tensor.format)](size_t first, size_t count, std::byte* out) {
    TOVRIN_ASSERT(first <= matrix->rows && count <= matrix->rows - first);
    read_packed_rows(*matrix, block, format, first, count, out);
  };
  return tensor;
}

}  // namespace tovrin::mnn
