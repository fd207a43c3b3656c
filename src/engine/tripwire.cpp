#include "engine/tripwire.h"

#include <algorithm>

#include "base/error.h"

namespace tovrin {
namespace {

// Looks at the result of the last op that had any rows.
bool ends_finite(const Graph& graph, Executor& executor, const Batch& batch) {
  for (auto op = graph.ops.rbegin(); op != graph.ops.rend(); ++op) {
    if (batch.count(graph.values[op->result()].rows) > 0) return executor.is_finite(batch, op->result());
  }
  return true;
}

std::string_view advice_for(const Graph& graph, const Op& op) {
  const auto* attention = std::get_if<ops::Attention>(&op.action);
  if (attention == nullptr) return "The model's weights are probably damaged: download or convert it again";
  const AttentionState& state = graph.states[attention->state];
  return state.key_format == WeightFormat::F16 || state.value_format == WeightFormat::F16
             ? "A key or value is beyond the range of the fp16 cache: the model is damaged, or needs -ctk q8_0 -ctv "
               "q8_0, which reach 127 times as far"
             : "A key or value is beyond the range of the q8_0 cache: the model is damaged, or needs an engine with a "
               "wider cache";
}

}  // namespace

void check_finite(const Graph& graph, Executor& executor, const Batch& batch) {
  if (ends_finite(graph, executor, batch)) return;
  for (const Op& op : graph.ops) {
    executor.run(batch, {&op, 1});
    if (std::ranges::all_of(op.outputs(), [&](ValueId value) { return executor.is_finite(batch, value); })) continue;
    throw NotFinite(&op, fmt::format("the logits are NaN or infinite, starting in {}. {}", graph.describe(op),
                                     advice_for(graph, op)));
  }
  throw NotFinite(nullptr,
                  "the logits were NaN or infinite, but not when the step ran again. This points to unstable hardware");
}

}  // namespace tovrin
