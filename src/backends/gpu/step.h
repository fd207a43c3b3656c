// A step, as shaders read it. Recorded commands depend only on its shape, so they serve every step of that shape.
#pragma once

#include <vector>

#include "backends/batch.h"
#include "backends/gpu/shaders/interface.h"
#include "backends/plan.h"

namespace tovrin::gpu {

// The part of a step's description that an attention works on.
struct AttendingRows {
  size_t first_row = 0;
  size_t rows = 0;
  size_t first_chunk = 0;
  size_t chunks = 0;
  size_t longest_chunk = 0;
};

// Its description is the chunks, the rows, the outputs, and a page table for each chunk and kind of state. For
// attention that has only the output rows, those are described again after the others, in chunks of their own.
struct StepShape {
  size_t rows = 0;
  size_t outputs = 0;
  size_t chunks = 0;
  size_t longest_chunk = 0;
  size_t pages = 0;  // in each table: a power of two
  size_t pools = 0;
  size_t output_chunks = 0;  // 0 if nothing needs them, or if every row is an output
  size_t longest_output_chunk = 0;
  bool looks_ahead = false;  // the description then ends with the last position that each row sees

  size_t count(RowSet set) const { return set == RowSet::kAll ? rows : outputs; }
  size_t described_rows() const { return rows + (output_chunks > 0 ? outputs : 0); }
  AttendingRows attending(RowSet set) const {
    if (set == RowSet::kAll || output_chunks == 0) return {0, rows, 0, chunks, longest_chunk};
    return {rows, outputs, chunks, output_chunks, longest_output_chunk};
  }

  // In words from the start of the description.
  size_t rows_at() const { return 4 * (chunks + output_chunks); }
  size_t outputs_at() const { return rows_at() + 4 * described_rows(); }
  size_t pages_at(size_t chunk, size_t pool) const { return outputs_at() + outputs + (chunk * pools + pool) * pages; }
  size_t sights_at() const { return pages_at(chunks + output_chunks, 0); }
  size_t words() const { return sights_at() + (looks_ahead ? described_rows() : 0); }

  auto operator<=>(const StepShape&) const = default;
};

StepShape largest_step(const Graph& graph, const StepLimits& limits);

struct Step {
  StepShape shape;
  std::vector<uint32_t> words;

  // These keep the memory of `words`.
  void describe(const Batch& batch, size_t pools, bool attends_with_outputs);
  void invent(const Graph& graph, const Plan& plan, size_t rows, size_t depth);  // to be timed; it ends at `depth`

  bool operator==(const Step&) const = default;
};

}  // namespace tovrin::gpu
