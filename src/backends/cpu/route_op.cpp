#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/ops.h"

namespace tovrin::cpu {
namespace {

// `ids` has room for every expert. `scales` may be null.
void route(const ops::Route& op, std::span<const float> scores, const float* scales, uint32_t* ids, float* out) {
  std::iota(ids, ids + scores.size(), 0U);
  const std::span kept(ids, op.used);
  float greatest = NAN;
  if (std::ranges::all_of(scores, [](float score) { return std::isfinite(score); })) {
    std::partial_sort(ids, ids + op.used, ids + scores.size(), [&](uint32_t a, uint32_t b) {
      return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
    });
    greatest = scores[kept.front()];
    std::ranges::sort(kept);
  }

  double sum = 0;
  for (const uint32_t id : std::span(ids, op.normalize ? op.used : scores.size()))
    sum += std::exp(scores[id] - greatest);
  for (const uint32_t id : kept) {
    *out++ = static_cast<float>(id);
    *out++ = static_cast<float>(std::exp(scores[id] - greatest) / sum * (scales != nullptr ? scales[id] : 1));
  }
}

}  // namespace

ScratchSize scratch_size(const Graph& graph, const StepLimits& /*limits*/, const ops::Route& op) {
  Carver carver;
  carver.take<uint32_t>(graph.values[op.scores].width);
  return {.thread_bytes = carver.bytes()};
}

void run(Workspace& work, const Batch& batch, const ops::Route& op) {
  const size_t experts = work.width(op.scores);
  work.threads.for_each(batch.count(work.graph.values[op.scores].rows), [&](size_t row, size_t thread) {
    route(op, {work.memory.row(op.scores, row), experts}, op.scales ? work.memory.vector(*op.scales) : nullptr,
          work.thread_scratch(thread).take<uint32_t>(experts), work.memory.row(op.out, row));
  });
}

}  // namespace tovrin::cpu
