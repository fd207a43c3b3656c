// Non-finite logits are an error, never a token.
#pragma once

#include "backends/backend.h"

namespace tovrin {

// Checks the step that has just run. If it went wrong, replays it one op at a time and throws an error that names the
// first to do so. A step without logits is checked too, so that NaN is never committed to the state.
void check_finite(const Graph& graph, Executor& executor, const Batch& batch);

}  // namespace tovrin
