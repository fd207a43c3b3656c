#include "formats/tensor_views.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "base/error.h"

namespace tovrin {

Tensor gather_rows(const Tensor& stored, size_t rows, IndexMap stored_row) {
  Tensor tensor{stored.name, stored.format, rows, stored.columns};
  tensor.read_rows = [stored, stored_row = std::move(stored_row)](size_t first_row, size_t count, std::byte* out) {
    for (size_t done = 0, run = 0; done < count; done += run) {
      const size_t start = stored_row(first_row + done);
      run = 1;
      while (done + run < count && stored_row(first_row + done + run) == start + run) ++run;
      stored.read_rows(start, run, out + done * stored.row_bytes());
    }
  };
  return tensor;
}

Tensor permute_columns(const Tensor& stored, size_t run_columns, IndexMap stored_run) {
  const FormatInfo& info = format_info(stored.format);
  TOVRIN_ASSERT(run_columns % info.block_weights == 0 && stored.columns % run_columns == 0);
  Tensor tensor{stored.name, stored.format, stored.rows, stored.columns};
  tensor.read_rows = [stored, run_bytes = info.row_bytes(run_columns), stored_run = std::move(stored_run)](
                         size_t first_row, size_t count, std::byte* out) {
    stored.read_rows(first_row, count, out);
    std::vector<std::byte> as_stored(stored.row_bytes());
    for (size_t row = 0; row < count; ++row, out += as_stored.size()) {
      std::memcpy(as_stored.data(), out, as_stored.size());
      for (size_t run = 0; run < as_stored.size() / run_bytes; ++run) {
        std::memcpy(out + run * run_bytes, &as_stored[stored_run(run) * run_bytes], run_bytes);
      }
    }
  };
  return tensor;
}

Tensor column_range(const Tensor& stored, size_t first_column, size_t columns) {
  const size_t block = format_info(stored.format).block_weights;
  const bool is_cut = first_column % block != 0 || columns % block != 0;
  const Tensor whole = is_cut ? converted(stored, WeightFormat::F32) : stored;
  Tensor tensor{whole.name, whole.format, whole.rows, columns};
  tensor.read_rows = [whole, offset = format_info(whole.format).row_bytes(first_column), bytes = tensor.row_bytes()](
                         size_t first_row, size_t count, std::byte* out) {
    std::vector<std::byte> rows(count * whole.row_bytes());
    whole.read_rows(first_row, count, rows.data());
    for (size_t row = 0; row < count; ++row)
      std::memcpy(out + row * bytes, &rows[row * whole.row_bytes() + offset], bytes);
  };
  return tensor;
}

Tensor stacked(std::string name, std::vector<Tensor> parts) {
  const Tensor& first = parts.at(0);
  Tensor tensor{std::move(name), first.format, parts.size() * first.rows, first.columns};
  tensor.read_rows = [parts = std::make_shared<const std::vector<Tensor>>(std::move(parts))](
                         size_t first_row, size_t count, std::byte* out) {
    const size_t part_rows = parts->front().rows;
    for (size_t done = 0, run = 0; done < count; done += run) {
      const size_t row = first_row + done;
      const Tensor& part = parts->at(row / part_rows);
      run = std::min(count - done, part_rows - row % part_rows);
      part.read_rows(row % part_rows, run, out + done * part.row_bytes());
    }
  };
  return tensor;
}

Tensor padded(const Tensor& stored, size_t rows, size_t columns) {
  Tensor tensor{stored.name, stored.format, rows, columns};
  tensor.read_rows = [stored, bytes = tensor.row_bytes()](size_t first_row, size_t count, std::byte* out) {
    std::memset(out, 0, count * bytes);
    for (size_t row = first_row; row < std::min(first_row + count, stored.rows); ++row) {
      stored.read_rows(row, 1, out + (row - first_row) * bytes);
    }
  };
  return tensor;
}

Tensor rows_joined(const Tensor& stored, size_t count) {
  Tensor tensor{stored.name, stored.format, stored.rows / count, stored.columns * count};
  tensor.read_rows = [stored, count](size_t first_row, size_t rows, std::byte* out) {
    stored.read_rows(first_row * count, rows * count, out);
  };
  return tensor;
}

Tensor transposed(const Tensor& stored) {
  const Tensor whole = format_info(stored.format).is_float() ? stored : converted(stored, WeightFormat::F32);
  Tensor tensor{whole.name, whole.format, whole.columns, whole.rows};
  tensor.read_rows = [whole, size = whole.row_bytes() / whole.columns](size_t first_row, size_t count, std::byte* out) {
    std::vector<std::byte> all(whole.bytes());
    whole.read_rows(0, whole.rows, all.data());
    for (size_t row = first_row; row < first_row + count; ++row) {
      for (size_t i = 0; i < whole.rows; ++i, out += size)
        std::memcpy(out, &all[(i * whole.columns + row) * size], size);
    }
  };
  return tensor;
}

Tensor transformed(const Tensor& stored, std::function<float(float)> function) {
  Tensor tensor{stored.name, WeightFormat::F32, stored.rows, stored.columns};
  tensor.read_rows = [stored, function = std::move(function)](size_t first_row, size_t count, std::byte* out) {
    std::vector<float> weights = read_floats(row_range(stored, first_row, count));
    std::ranges::transform(weights, weights.begin(), function);
    format_info(WeightFormat::F32).encode(weights, out);
  };
  return tensor;
}

Tensor as_column(const Tensor& bias) {
  Tensor column{bias.name, WeightFormat::F32, bias.rows * bias.columns, 1};
  column.read_rows = [bias](size_t first_row, size_t count, std::byte* out) {
    std::memcpy(out, read_floats(bias).data() + first_row, count * sizeof(float));
  };
  return column;
}

Tensor as_row(const Tensor& column) {
  Tensor bias{column.name, column.format, 1, column.rows};
  bias.read_rows = [column](size_t, size_t count, std::byte* out) { column.read_rows(0, count * column.rows, out); };
  return bias;
}

}  // namespace tovrin
