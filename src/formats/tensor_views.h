// Tensors that are made of others. Each does its work as rows are read, so none holds a copy of any weights.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "formats/tensor.h"

namespace tovrin {

// From an index in a view to the index in the tensor behind it.
using IndexMap = std::function<size_t(size_t)>;

// Rows that are neighbours in both tensors are read together.
Tensor gather_rows(const Tensor& stored, size_t rows, IndexMap stored_row);

// Moves runs of `run_columns` columns, which must be whole blocks, within each row.
Tensor permute_columns(const Tensor& stored, size_t run_columns, IndexMap stored_run);

// Some of each row. A cut through a block makes it F32.
Tensor column_range(const Tensor& stored, size_t first_column, size_t columns);

// One below the other. The parts have the same shape and format.
Tensor stacked(std::string name, std::vector<Tensor> parts);

// With zero bytes below and to the right.
Tensor padded(const Tensor& stored, size_t rows, size_t columns);

// Each `count` rows become one.
Tensor rows_joined(const Tensor& stored, size_t count);

// In F32 if it is in blocks. Any read goes through the whole of `stored`, so it suits only a small one.
Tensor transposed(const Tensor& stored);

// `function` of each weight, in F32.
Tensor transformed(const Tensor& stored, std::function<float(float)> function);

// A projection has one row for each output. Its bias is a single row, and these turn it into a column and back so
// that both can be treated alike.
Tensor as_column(const Tensor& bias);
Tensor as_row(const Tensor& column);

}  // namespace tovrin
