// Two devices that each hold the whole model. One reads prompts and the other writes replies.
#pragma once

#include <memory>

#include "backends/backend.h"

namespace tovrin {

// A step of more rows than this counts as a prompt.
inline constexpr size_t kMostReplyRows = 16;

// `plan` has a relay. The graph and the plan must outlive the executor.
std::unique_ptr<Executor> load_relay(const Graph& graph, const Plan& plan, const Backend& device, const Backend& host,
                                     const Progress& progress);

}  // namespace tovrin
