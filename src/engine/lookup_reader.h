#pragma once

#include <vector>

#include "backends/backend.h"
#include "base/thread_pool.h"

namespace tovrin {

// Brings a step's rows of the graph's lookups from the file to the device. The system's file cache holds the rows that
// are in use, and gives way under pressure.
class LookupReader {
 public:
  LookupReader(const Graph& graph, const Plan& plan);

  void write_rows(const Batch& batch, Executor& executor);

 private:
  struct Scratch {
    std::vector<std::byte> stored;  // one row of a table
    std::vector<float> decoded;     // the blocks of it that hold a lookup's columns
  };

  const Graph& graph_;
  ThreadPool pool_;
  std::vector<Scratch> scratch_;  // for each thread
  std::vector<float> rows_;
};

}  // namespace tovrin
