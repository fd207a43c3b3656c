#include "engine/tripwire.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace tovrin {

bool all_finite(std::span<const float> values) {
  // Only an exponent of all ones carries into the sign bit. With no early exit, the loop vectorises.
  uint32_t carries = 0;
  for (const float value : values) carries |= (std::bit_cast<uint32_t>(value) & 0x7f800000U) + 0x00800000U;
  return carries >> 31 == 0;
}

std::string explain_non_finite(const Graph& graph, Executor& executor, const Batch& batch) {
  for (const Op& op : graph.ops) {
    executor.run(batch, {&op, 1});
    if (std::ranges::all_of(op.outputs(), [&](ValueId value) { return all_finite(executor.read(batch, value)); }))
      continue;
    return fmt::format(
        "the logits are NaN or infinite, starting in {}. The model's weights are probably damaged: download or convert "
        "it again",
        graph.describe(op));
  }
  return "the logits were NaN or infinite, but not when the step ran again. This points to unstable hardware";
}

}  // namespace tovrin
