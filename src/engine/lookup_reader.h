#pragma once

#include <vector>

#include "backends/backend.h"

namespace tovrin {

// Brings a step's rows of the graph's lookups from the file to the device. The system's file cache holds the rows that
// are in use, and gives way under pressure.
class LookupReader {
 public:
  LookupReader(const Graph& graph, const StepLimits& limits);

  void write_rows(const Batch& batch, Executor& executor);

 private:
  const Graph& graph_;
  std::vector<std::byte> stored_;  // one row of a table
  std::vector<float> decoded_;     // the blocks of it that hold a lookup's columns
  std::vector<float> rows_;
};

}  // namespace tovrin
