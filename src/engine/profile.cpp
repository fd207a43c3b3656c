#include "engine/profile.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "base/arithmetic.h"

namespace tovrin {
namespace {

// The work of an op that has just run.
class WorkCounter {
 public:
  WorkCounter(const Graph& graph, Executor& executor, const Batch& batch, size_t rows, std::vector<bool>& is_used)
      : graph_(graph), executor_(executor), batch_(batch), rows_(rows), is_used_(is_used) {}

  OpCost operator()(const ops::Embed& op) const { return {.bytes = rows_ * graph_.matrices[op.table].row_bytes()}; }
  OpCost operator()(const ops::GatedLinear& op) const { return product(op.gate.matrix) += product(op.up.matrix); }
  OpCost operator()(const ops::RopeStore& op) const { return {.bytes = op.k ? rows_ * position_bytes(op.state) : 0}; }
  OpCost operator()(const ops::SelectRows& /*op*/) const { return {}; }
  OpCost operator()(const ops::Softcap& /*op*/) const { return {}; }
  OpCost operator()(const ops::Mix& /*op*/) const { return {}; }
  OpCost operator()(const ops::LayerNorm& /*op*/) const { return {}; }
  OpCost operator()(const ops::Activate& /*op*/) const { return {}; }
  OpCost operator()(const ops::Pool& /*op*/) const { return {}; }
  OpCost operator()(const ops::Route& /*op*/) const { return {}; }

  OpCost operator()(const ops::Linear& op) const {
    OpCost cost;
    for (const Projection& projection : op.projections) cost += product(projection.matrix);
    return cost;
  }

  OpCost operator()(const ops::Attention& op) const {
    OpCost cost;
    const RowSet set = graph_.values[op.q].rows;
    for (size_t r = 0; r < rows_; ++r) {
      const Batch::Row& row = batch_.row(set, r);
      const bool is_first = r == 0 || batch_.row(set, r - 1).sequence != row.sequence;
      const size_t keys =
          row.last_visible() + 1 - first_visible(row.position, graph_.windows[graph_.states[op.state].pool]);
      cost.bytes += (is_first ? keys : 1) * position_bytes(op.state);
      cost.operations += 4 * keys * graph_.values[op.q].width;
    }
    return cost;
  }

  OpCost operator()(const ops::Experts& op) const {
    const std::span<const float> choices = executor_.read(batch_, op.choices);
    is_used_.assign(is_used_.size(), false);
    for (size_t at = 0; at < choices.size(); at += 2) is_used_[static_cast<size_t>(choices[at])] = true;
    const auto used = static_cast<size_t>(std::ranges::count(is_used_, true));
    OpCost cost;
    for (const MatrixId id : {op.gate, op.up, op.down}) {
      const Tensor& stack = graph_.matrices[id];
      cost.bytes += stack.bytes() / stack.experts * used;
      cost.operations += 2 * (choices.size() / 2) * (stack.rows / stack.experts) * stack.columns;
    }
    return cost;
  }

  // Each element of S is decayed, then takes part in three products.
  OpCost operator()(const ops::DeltaNet& op) const {
    const DeltaNetSettings& shape = graph_.recurrent_states[op.state];
    const size_t elements = shape.value_heads * shape.key_dim * shape.value_dim;
    size_t slots = 0;
    for (const Batch::Row& row : batch_.rows) {
      if (starts_chunk(row) && row.sequence->start_slot()) ++slots;
      if (row.sequence->slot_after(row.position)) ++slots;
    }
    const size_t slot_floats = elements + (shape.taps - 1) * shape.channels();
    return {.bytes = (slots * slot_floats + shape.taps * shape.channels()) * sizeof(float),
            .operations = rows_ * (7 * elements + 2 * shape.taps * shape.channels())};
  }

 private:
  static bool starts_chunk(const Batch::Row& row) { return row.position == row.sequence->length(); }

  OpCost product(MatrixId id) const {
    const Tensor& matrix = graph_.matrices[id];
    return {.bytes = matrix.bytes(), .operations = 2 * rows_ * matrix.rows * matrix.columns};
  }

  size_t position_bytes(StateId id) const {
    const AttentionState& state = graph_.states[id];
    size_t bytes = 0;
    for (const WeightFormat format : {state.key_format, state.value_format}) {
      const FormatInfo& info = format_info(format);
      bytes += state.kv_heads * ceil_div(state.head_dim, info.block_weights) * info.block_bytes;
    }
    return bytes;
  }

  const Graph& graph_;
  Executor& executor_;
  const Batch& batch_;
  size_t rows_;
  std::vector<bool>& is_used_;
};

std::string formats_of(const Graph& graph, const Op& op) {
  std::set<std::string_view> names;
  for (const MatrixId matrix : op.matrices()) names.insert(format_info(graph.matrices[matrix].format).name);
  if (const auto* attention = std::get_if<ops::Attention>(&op.action)) {
    const AttentionState& state = graph.states[attention->state];
    names = {format_info(state.key_format).name, format_info(state.value_format).name};
  }
  std::string text;
  for (const std::string_view name : names) text.append(text.empty() ? "" : "+").append(name);
  return text;
}

}  // namespace

OpCost& OpCost::operator+=(const OpCost& other) {
  calls += other.calls;
  nanoseconds += other.nanoseconds;
  bytes += other.bytes;
  operations += other.operations;
  return *this;
}

Profile::Profile(const Graph& graph) : graph_(graph), costs_(graph.ops.size()) {
  for (const Tensor& matrix : graph.matrices) is_used_.resize(std::max(is_used_.size(), matrix.experts));
}

void Profile::run(Executor& executor, const Batch& batch, std::span<const Op> ops) {
  for (const Op& op : ops) {
    const size_t rows = batch.count(graph_.values[op.result()].rows);
    if (rows == 0) continue;
    const std::chrono::nanoseconds time = executor.time(batch, op);
    OpCost& cost = costs_.at(static_cast<size_t>(&op - graph_.ops.data()));
    cost += {.calls = 1, .nanoseconds = static_cast<uint64_t>(time.count())};
    cost += std::visit(WorkCounter(graph_, executor, batch, rows, is_used_), op.action);
  }
}

std::vector<OpGroup> Profile::groups() const {
  std::vector<OpGroup> groups;
  for (size_t i = 0; i < costs_.size(); ++i) {
    if (costs_[i].calls == 0) continue;
    const OpGroup own{graph_.ops[i].kind(), formats_of(graph_, graph_.ops[i])};
    auto group = std::ranges::find_if(
        groups, [&](const OpGroup& other) { return other.op == own.op && other.formats == own.formats; });
    if (group == groups.end()) group = groups.insert(group, own);
    group->cost += costs_[i];
  }
  std::ranges::stable_sort(groups, std::greater(), [](const OpGroup& group) { return group.cost.nanoseconds; });
  return groups;
}

}  // namespace tovrin
