#pragma once

#include <vector>

#include "base/token.h"
#include "graph/graph.h"
#include "state/sequence.h"

namespace tovrin {

// The rows of one step: any mix of prompt chunks and single tokens. A sequence's rows are adjacent, at consecutive
// positions, and it has reserved exactly those.
struct Batch {
  struct Row {
    Token token = 0;
    size_t position = 0;
    const Sequence* sequence = nullptr;
    size_t sees_ahead = 0;  // later positions of this step: the rest of its image

    size_t last_visible() const { return position + sees_ahead; }
  };

  std::vector<Row> rows;
  std::vector<size_t> outputs;  // the rows whose logits are wanted

  size_t count(RowSet set) const { return set == RowSet::kAll ? rows.size() : outputs.size(); }
  size_t index(RowSet set, size_t nth) const { return set == RowSet::kAll ? nth : outputs[nth]; }
  const Row& row(RowSet set, size_t nth) const { return rows[index(set, nth)]; }
};

// The first key that a query at `position` sees.
constexpr size_t first_visible(size_t position, size_t window) {
  return window > 0 && position >= window ? position + 1 - window : 0;
}

}  // namespace tovrin
