#include "plan/arena.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tovrin {
namespace {

constexpr size_t kAlignment = 256;  // the most that a GPU asks of a binding's offset

struct Place {
  size_t begin;
  size_t end;
  size_t last_op;
};

}  // namespace

ArenaLayout lay_out_arena(const Graph& graph, const StepLimits& limits, size_t linger) {
  std::vector<size_t> last_reader(graph.values.size());
  std::vector<bool> is_written(graph.values.size());
  for (size_t op = 0; op < graph.ops.size(); ++op) {
    for (const ValueId value : graph.ops[op].inputs()) last_reader[value] = op;
    for (const ValueId value : graph.ops[op].outputs()) is_written[value] = true;
  }
  last_reader[graph.logits] = last_reader[graph.hidden] = graph.ops.size();
  if (graph.input) last_reader[*graph.input] = graph.ops.size();  // so that the step can be run again
  if (graph.image_rows) last_reader[*graph.image_rows] = graph.ops.size();
  for (const Lookup& lookup : graph.lookups) last_reader[lookup.out] = graph.ops.size();

  ArenaLayout layout{.offsets = std::vector<size_t>(graph.values.size())};
  std::vector<Place> live;  // in order of address
  const auto place_value = [&](ValueId value) {
    const Value& shape = graph.values[value];
    const size_t bytes = round_up(checked_multiply(limits.rows(shape.rows) * sizeof(float), shape.width), kAlignment);

    size_t begin = 0;
    auto next = live.begin();
    for (; next != live.end() && next->begin - begin < bytes; ++next) begin = next->end;
    live.insert(next, {begin, begin + bytes, last_reader[value] + linger});
    layout.offsets[value] = begin;
    layout.bytes = std::max(layout.bytes, begin + bytes);
  };
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    if (!is_written[value]) place_value(value);
  }
  for (size_t op = 0; op < graph.ops.size(); ++op) {
    std::erase_if(live, [&](const Place& place) { return place.last_op < op; });
    for (const ValueId value : graph.ops[op].outputs()) place_value(value);
  }
  return layout;
}

}  // namespace tovrin
