// Non-finite logits are an error, never a token.
#pragma once

#include <span>
#include <string>

#include "backends/backend.h"

namespace tovrin {

bool all_finite(std::span<const float> values);

// Replays the step one op at a time, and returns a message that names the first to go wrong.
std::string explain_non_finite(const Graph& graph, Executor& executor, const Batch& batch);

}  // namespace tovrin
