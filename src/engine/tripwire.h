// Non-finite logits are an error, never a token.
#pragma once

#include "backends/backend.h"

namespace tovrin {

class NotFinite : public Error {
 public:
  NotFinite(const Op* first_op, const std::string& message) : Error(message), op(first_op) {}

  const Op* op;  // null if the fault did not come again
};

// Checks the step that has just run. If it went wrong, replays it one op at a time and throws NotFinite, which names
// the first to do so. A step without logits is checked too, so that NaN is never committed to the state.
void check_finite(const Graph& graph, Executor& executor, const Batch& batch);

}  // namespace tovrin
