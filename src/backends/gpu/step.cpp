#include "backends/gpu/step.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/arithmetic.h"

namespace tovrin::gpu {
namespace {

static_assert(kPagePositions == kPageTokens && kNone == kNoPage);

size_t table_pages(size_t positions) { return std::bit_ceil(std::max<size_t>(2, ceil_div(positions, kPageTokens))); }

uint32_t word(size_t value) { return static_cast<uint32_t>(value); }

void put(std::vector<uint32_t>& words, size_t at, const auto& record) {
  std::memcpy(&words[at], &record, sizeof record);
}

// Calls `visit(first, end)` for each run of the set's rows that one sequence has at consecutive positions.
template <typename Visit>
void for_each_chunk(const Batch& batch, RowSet set, Visit visit) {
  const auto follows = [&](size_t r) {
    return batch.row(set, r).sequence == batch.row(set, r - 1).sequence &&
           batch.index(set, r) == batch.index(set, r - 1) + 1;
  };
  for (size_t first = 0, end = 1; first < batch.count(set); first = end++) {
    while (end < batch.count(set) && follows(end)) ++end;
    visit(first, end);
  }
}

void describe_rows(const Batch& batch, RowSet set, const StepShape& shape, std::vector<uint32_t>& words) {
  const AttendingRows part = shape.attending(set);
  size_t chunk = 0;
  for_each_chunk(batch, set, [&](size_t first, size_t end) {
    const Sequence& sequence = *batch.row(set, first).sequence;
    put(words, 4 * (part.first_chunk + chunk),
        StepChunk{word(first), word(end - first), word(batch.row(set, first).position),
                  sequence.start_slot().value_or(kNone)});
    for (size_t r = first; r < end; ++r) {
      const Batch::Row& row = batch.row(set, r);
      put(words, shape.rows_at() + 4 * (part.first_row + r),
          StepRow{static_cast<uint32_t>(row.token), word(row.position), word(chunk),
                  sequence.slot_after(row.position).value_or(kNone)});
      if (shape.looks_ahead) words[shape.sights_at() + part.first_row + r] = word(row.last_visible());
    }
    for (size_t pool = 0; pool < shape.pools; ++pool) {
      for (size_t position = 0; position <= batch.row(set, end - 1).position; position += kPageTokens) {
        words[shape.pages_at(part.first_chunk + chunk, pool) + position / kPageTokens] =
            sequence.page_at(pool, position);
      }
    }
    ++chunk;
  });
}

}  // namespace

// A sequence's outputs are its last rows, and so one chunk.
StepShape largest_step(const Graph& graph, const StepLimits& limits) {
  const size_t chunks = std::min(limits.batch, limits.sequences);
  return {limits.batch,
          limits.outputs,
          chunks,
          limits.batch,
          table_pages(limits.context),
          graph.windows.size(),
          graph.attends_with_outputs() ? chunks : 0,
          limits.outputs,
          true};
}

void Step::describe(const Batch& batch, size_t pools, bool attends_with_outputs) {
  shape = {.rows = batch.rows.size(), .outputs = batch.outputs.size(), .pools = pools};
  shape.looks_ahead = std::ranges::any_of(batch.rows, &Batch::Row::sees_ahead);
  for_each_chunk(batch, RowSet::kAll, [&](size_t first, size_t end) {
    ++shape.chunks;
    shape.longest_chunk = std::max(shape.longest_chunk, end - first);
    shape.pages = std::max(shape.pages, table_pages(batch.rows[end - 1].position + 1));
  });
  if (attends_with_outputs && shape.outputs < shape.rows) {
    for_each_chunk(batch, RowSet::kOutputs, [&](size_t first, size_t end) {
      ++shape.output_chunks;
      shape.longest_output_chunk = std::max(shape.longest_output_chunk, end - first);
    });
    TOVRIN_ASSERT(shape.output_chunks <= shape.chunks);
  }

  words.assign(shape.words(), 0);
  describe_rows(batch, RowSet::kAll, shape, words);
  if (shape.output_chunks > 0) describe_rows(batch, RowSet::kOutputs, shape, words);
  for (size_t i = 0; i < shape.outputs; ++i) words[shape.outputs_at() + i] = word(batch.outputs[i]);
}

void Step::invent(const Graph& graph, const Plan& plan, size_t rows, size_t depth) {
  shape = {rows, std::min(rows, plan.limits.outputs), 1, rows, table_pages(depth), plan.pools.size()};
  if (graph.attends_with_outputs() && shape.outputs < rows) {
    shape.output_chunks = 1;
    shape.longest_output_chunk = shape.outputs;
  }
  shape.looks_ahead = graph.is_encoder;
  words.assign(shape.sights_at(), 0);
  words.resize(shape.words(), word(depth - 1));
  for (const AttendingRows& part : {shape.attending(RowSet::kAll), shape.attending(RowSet::kOutputs)}) {
    const size_t start = depth - part.rows;
    put(words, 4 * part.first_chunk, StepChunk{0, word(part.rows), word(start), 0});
    for (size_t r = 0; r < part.rows; ++r) {
      put(words, shape.rows_at() + 4 * (part.first_row + r),
          StepRow{word(r * 7919 % graph.vocabulary_size), word(start + r), 0, r + 1 == part.rows ? 1 : kNone});
    }
    for (size_t pool = 0; pool < shape.pools; ++pool) {
      for (size_t page = 0; page < shape.pages; ++page)
        words[shape.pages_at(part.first_chunk, pool) + page] = word(page % plan.pools[pool].pages);
    }
  }
}

}  // namespace tovrin::gpu
