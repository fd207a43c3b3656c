#include "formats/tensor.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/model_limits.h"

namespace tovrin {

void check_shape(std::string_view name, uint64_t rows, uint64_t columns) {
  if (rows == 0 || rows > kMaxRows || columns == 0 || columns > kMaxWidth) {
    fail("tensor {} has the shape [{}, {}], but rows must number 1 to {} and columns 1 to {}", name, rows, columns,
         kMaxRows, kMaxWidth);
  }
}

void check_extent(std::string_view name, const File& file, uint64_t offset, uint64_t bytes) {
  const uint64_t end = checked_add(offset, bytes);
  if (end <= file.size()) return;
  throw TruncatedFile(
      fmt::format("the file is truncated: it has {} bytes, but tensor {} ends at byte {}. Download it again",
                  file.size(), name, end));
}

Tensor stored_tensor(std::string name, WeightFormat format, uint64_t rows, uint64_t columns,
                     std::shared_ptr<const File> file, uint64_t offset) {
  const FormatInfo& info = format_info(format);
  check_shape(name, rows, columns);
  if (columns % info.block_weights != 0) {
    fail("tensor {} has {} columns, but {} needs a multiple of {}. The file is damaged: download it again", name,
         columns, info.name, info.block_weights);
  }
  const size_t row_bytes = info.row_bytes(columns);
  check_extent(name, *file, offset, rows * row_bytes);
  return {std::move(name), format, rows, columns,
          [file = std::move(file), offset, rows, row_bytes](size_t first_row, size_t count, std::byte* out) {
            TOVRIN_ASSERT(first_row <= rows && count <= rows - first_row);
            file->read(offset + first_row * row_bytes, {out, count * row_bytes});
          }};
}

Tensor row_range(Tensor tensor, size_t first_row, size_t rows) {
  TOVRIN_ASSERT(first_row <= tensor.rows && rows <= tensor.rows - first_row);
  tensor.rows = rows;
  tensor.read_rows = [read = std::move(tensor.read_rows), first_row](size_t first, size_t count, std::byte* out) {
    read(first_row + first, count, out);
  };
  return tensor;
}

std::vector<float> read_floats(const Tensor& tensor) {
  std::vector<std::byte> blocks(tensor.bytes());
  tensor.read_rows(0, tensor.rows, blocks.data());
  std::vector<float> weights(tensor.rows * tensor.columns);
  format_info(tensor.format).decode(blocks.data(), weights);
  return weights;
}

Tensor converted(Tensor tensor, WeightFormat format) {
  return converted(std::move(tensor), format, format_info(format).encode);
}

Tensor converted(Tensor tensor, WeightFormat format, RowEncoder encode) {
  if (tensor.format == format) return tensor;
  const FormatInfo& target = format_info(format);
  TOVRIN_ASSERT(encode != nullptr && tensor.columns % target.block_weights == 0);

  Tensor result{tensor.name, format, tensor.rows, tensor.columns};
  result.read_rows = [source = std::move(tensor), target, encode = std::move(encode)](size_t first_row, size_t count,
                                                                                      std::byte* out) {
    constexpr size_t kRunBytes = 64 << 10;  // amortises the read, and stays in cache
    const FormatInfo& stored = format_info(source.format);
    const size_t row_bytes = source.row_bytes();
    const size_t run_rows = std::min(count, ceil_div(kRunBytes, row_bytes));
    std::vector<std::byte> run(run_rows * row_bytes);
    std::vector<float> weights(source.columns);
    for (size_t row = 0; row < count; ++row) {
      if (row % run_rows == 0) source.read_rows(first_row + row, std::min(run_rows, count - row), run.data());
      stored.decode(run.data() + row % run_rows * row_bytes, weights);
      encode(weights, out + row * target.row_bytes(source.columns));
    }
  };
  return result;
}

}  // namespace tovrin
