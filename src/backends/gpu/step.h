// A step, as shaders read it. Recorded commands depend only on its shape, so they serve every step of that shape.
#pragma once

#include <vector>

#include "backends/batch.h"
#include "backends/gpu/shaders/interface.h"
#include "backends/plan.h"

namespace tovrin::gpu {

// Its description is the chunks, the rows, the outputs, and a page table for each chunk and kind of state.
struct StepShape {
  size_t rows = 0;
  size_t outputs = 0;
  size_t chunks = 0;
  size_t longest_chunk = 0;
  size_t pages = 0;  // in each table: a power of two
  size_t pools = 0;

  size_t count(RowSet set) const { return set == RowSet::kAll ? rows : outputs; }

  // In words from the start of the description.
  size_t rows_at() const { return 4 * chunks; }
  size_t outputs_at() const { return rows_at() + 4 * rows; }
  size_t pages_at(size_t chunk, size_t pool) const { return outputs_at() + outputs + (chunk * pools + pool) * pages; }
  size_t words() const { return pages_at(chunks, 0); }

  auto operator<=>(const StepShape&) const = default;
};

StepShape largest_step(const StepLimits& limits, size_t pools);

struct Step {
  StepShape shape;
  std::vector<uint32_t> words;

  // These keep the memory of `words`.
  void describe(const Batch& batch, size_t pools);
  void invent(const Plan& plan, size_t vocabulary, size_t rows, size_t depth);  // to be timed; it ends at `depth`

  bool operator==(const Step&) const = default;
};

}  // namespace tovrin::gpu
