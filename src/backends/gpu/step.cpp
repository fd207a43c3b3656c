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

// The end of the chunk that starts at `first`.
size_t chunk_end(const Batch& batch, size_t first) {
  size_t end = first + 1;
  while (end < batch.rows.size() && batch.rows[end].sequence == batch.rows[first].sequence) ++end;
  return end;
}

}  // namespace

StepShape largest_step(const StepLimits& limits, size_t pools) {
  return {
      limits.batch, limits.outputs, std::min(limits.batch, limits.sequences), limits.batch, table_pages(limits.context),
      pools};
}

void Step::describe(const Batch& batch, size_t pools) {
  shape = {.rows = batch.rows.size(), .outputs = batch.outputs.size(), .pools = pools};
  for (size_t first = 0, end = 0; first < shape.rows; first = end, ++shape.chunks) {
    end = chunk_end(batch, first);
    shape.longest_chunk = std::max(shape.longest_chunk, end - first);
    shape.pages = std::max(shape.pages, table_pages(batch.rows[end - 1].position + 1));
  }

  words.assign(shape.words(), 0);
  for (size_t chunk = 0, first = 0, end = 0; chunk < shape.chunks; ++chunk, first = end) {
    end = chunk_end(batch, first);
    const Sequence& sequence = *batch.rows[first].sequence;
    put(words, 4 * chunk,
        StepChunk{word(first), word(end - first), word(batch.rows[first].position),
                  sequence.start_slot().value_or(kNone)});
    for (size_t r = first; r < end; ++r) {
      const Batch::Row& row = batch.rows[r];
      put(words, shape.rows_at() + 4 * r,
          StepRow{static_cast<uint32_t>(row.token), word(row.position), word(chunk),
                  sequence.slot_after(row.position).value_or(kNone)});
    }
    for (size_t pool = 0; pool < pools; ++pool) {
      for (size_t position = 0; position <= batch.rows[end - 1].position; position += kPageTokens) {
        words[shape.pages_at(chunk, pool) + position / kPageTokens] = sequence.page_at(pool, position);
      }
    }
  }
  for (size_t i = 0; i < shape.outputs; ++i) words[shape.outputs_at() + i] = word(batch.outputs[i]);
}

void Step::invent(const Plan& plan, size_t vocabulary, size_t rows, size_t depth) {
  shape = {rows, std::min(rows, plan.limits.outputs), 1, rows, table_pages(depth), plan.pools.size()};
  words.assign(shape.words(), 0);
  put(words, 0, StepChunk{0, word(rows), word(depth - rows), 0});
  for (size_t r = 0; r < rows; ++r) {
    put(words, shape.rows_at() + 4 * r,
        StepRow{word(r * 7919 % vocabulary), word(depth - rows + r), 0, r + 1 == rows ? 1 : kNone});
  }
  for (size_t pool = 0; pool < shape.pools; ++pool) {
    for (size_t page = 0; page < shape.pages; ++page)
      words[shape.pages_at(0, pool) + page] = word(page % plan.pools[pool].pages);
  }
}

}  // namespace tovrin::gpu
