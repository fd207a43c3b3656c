#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "quant/format.h"

namespace tovrin {

// A matrix of [rows, columns], or a vector as one row. It yields rows on demand, so that repairs and conversions
// need no second copy. Copies are cheap and keep the file open.
struct Tensor {
  std::string name;
  WeightFormat format = WeightFormat::F32;
  size_t rows = 0;
  size_t columns = 0;  // a whole number of blocks

  // Writes `count * row_bytes()` bytes. Safe to call from several threads.
  std::function<void(size_t first_row, size_t count, std::byte* out)> read_rows;

  size_t experts = 1;  // a graph's matrix may be a stack of this many, each of `rows / experts` rows

  size_t row_bytes() const { return format_info(format).row_bytes(columns); }
  size_t bytes() const { return rows * row_bytes(); }
};

// What check_extent throws, so that a reader of several files can name the right one.
class TruncatedFile : public Error {
 public:
  using Error::Error;
};

// These throw unless a tensor's shape is within the limits, and unless its file holds `bytes` from `offset`.
void check_shape(std::string_view name, uint64_t rows, uint64_t columns);
void check_extent(std::string_view name, const File& file, uint64_t offset, uint64_t bytes);

// A tensor whose rows lie one after another from `offset`. Throws unless its shape is within the limits, its rows are
// whole blocks, and the file holds all of it.
Tensor stored_tensor(std::string name, WeightFormat format, uint64_t rows, uint64_t columns,
                     std::shared_ptr<const File> file, uint64_t offset);

// Some of a tensor's rows.
Tensor row_range(Tensor tensor, size_t first_row, size_t rows);

// Decodes the whole tensor. For norms, biases and tests.
std::vector<float> read_floats(const Tensor& tensor);

// The same weights in a format that has an encoder, converted as rows are read.
Tensor converted(Tensor tensor, WeightFormat format);

// The same with an encoder of the caller's, which gets one row at a time.
using RowEncoder = std::function<void(std::span<const float> weights, std::byte* blocks)>;
Tensor converted(Tensor tensor, WeightFormat format, RowEncoder encode);

}  // namespace tovrin
