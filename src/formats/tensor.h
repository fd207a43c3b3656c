#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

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

  size_t row_bytes() const { return format_info(format).row_bytes(columns); }
  size_t bytes() const { return rows * row_bytes(); }
};

// Decodes the whole tensor. For norms, biases and tests.
std::vector<float> read_floats(const Tensor& tensor);

// The same weights in a format that has an encoder, converted as rows are read.
Tensor converted(Tensor tensor, WeightFormat format);

}  // namespace tovrin
