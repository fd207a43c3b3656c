// Where the time of steps goes, beside the work that their mathematics calls for.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backends/backend.h"

namespace tovrin {

struct OpCost {
  uint64_t calls = 0;
  uint64_t nanoseconds = 0;
  uint64_t bytes = 0;       // of weights and state, each counted once in a step. Values between ops do not count
  uint64_t operations = 0;  // a multiplication and an addition are two. Norms and activations do not count

  OpCost& operator+=(const OpCost& other);
};

// The ops of one kind whose matrices, or whose cached keys and values, have the same formats.
struct OpGroup {
  OpKind op = OpKind::kEmbed;
  std::string formats;  // "Q4_K+Q6_K", or empty
  OpCost cost;
};

class Profile {
 public:
  // The graph must outlive this.
  explicit Profile(const Graph& graph);

  // Runs some of the graph's ops, timing each. Allocates nothing.
  void run(Executor& executor, const Batch& batch, std::span<const Op> ops);

  // Those that have run, the slowest first.
  std::vector<OpGroup> groups() const;

 private:
  const Graph& graph_;
  std::vector<OpCost> costs_;  // for each op
  std::vector<bool> is_used_;  // for each expert
};

}  // namespace tovrin
