#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/device_profile.h"
#include "graph/graph.h"

namespace tovrin {

// One row of a back end's kernel table. Selection, execution and tests all read the same rows, so they cannot disagree.
struct Kernel {
  size_t id = 0;  // the row's place in its table
  std::string name;
  OpKind op = OpKind::kEmbed;
  std::optional<WeightFormat> format;  // of the matrix; none if there is no matrix, or any format will do
  size_t max_rows = SIZE_MAX;
  Features needs = 0;

  bool handles(OpKind kind, std::optional<WeightFormat> matrix_format, size_t rows) const {
    return op == kind && (!format || format == matrix_format) && rows <= max_rows;
  }
};

// The rows that a plan uses, in the table's order: the first that handles a case runs it.
struct KernelChoices {
  std::vector<Kernel> chosen;

  std::vector<std::string_view> names() const;
};

}  // namespace tovrin
