// Both sides number their pages and slots alike. Writing one makes the other side's copy stale, and a side renews a
// stale copy when a step needs it. So each position crosses once, but for those of a page that was left half full.
#include "backends/relay_executor.h"

#include <algorithm>
#include <array>

namespace tovrin {
namespace {

class RelayExecutor final : public Executor {
 public:
  RelayExecutor(const Graph& graph, const Plan& plan, std::unique_ptr<Executor> prompts,
                std::unique_ptr<Executor> replies)
      : graph_(graph), sides_{Side{std::move(prompts)}, Side{std::move(replies)}} {
    for (Side& side : sides_) {
      for (const PoolShape& pool : plan.pools) side.stale_pages.emplace_back(pool.pages);
      side.stale_slots.resize(plan.slots);
    }
    size_t floats = 0;
    for (const AttentionState& state : graph.states) floats = std::max(floats, kPageTokens * position_floats(state));
    for (const DeltaNetSettings& state : graph.recurrent_states) floats = std::max(floats, slot_floats(state));
    crossing_.resize(floats);
  }

  void run(const Batch& batch, std::span<const Op> ops) override { prepare(batch, ops).run(batch, ops); }

  std::chrono::nanoseconds time(const Batch& batch, const Op& op) override {
    return prepare(batch, {&op, 1}).time(batch, op);
  }

  std::span<const float> read(const Batch& batch, ValueId value) override {
    return sides_[side_for(batch)].executor->read(batch, value);
  }

  void write(ValueId value, std::span<const float> rows) override {
    for (const Side& side : sides_) side.executor->write(value, rows);
  }

  bool is_finite(const Batch& batch, ValueId value) override {
    return sides_[side_for(batch)].executor->is_finite(batch, value);
  }

  void tune(const Progress& progress) override {
    for (const Side& side : sides_) side.executor->tune(progress);
  }

 private:
  struct Side {
    std::unique_ptr<Executor> executor;
    std::vector<std::vector<bool>> stale_pages;  // for each pool
    std::vector<bool> stale_slots;
  };

  static size_t side_for(const Batch& batch) { return batch.rows.size() > kMostReplyRows ? 0 : 1; }

  Executor& prepare(const Batch& batch, std::span<const Op> ops) {
    Side& own = sides_[side_for(batch)];
    Side& other = sides_[1 - side_for(batch)];
    for (size_t i = 0; ops.data() == graph_.ops.data() && i < batch.rows.size(); ++i) {
      const Sequence& sequence = *batch.rows[i].sequence;
      const size_t position = batch.rows[i].position;
      if (i == 0 || &sequence != batch.rows[i - 1].sequence) renew(own, other, sequence, position);
      for (size_t pool = 0; pool < graph_.windows.size(); ++pool) {
        own.stale_pages[pool][sequence.page_at(pool, position)] = false;
        other.stale_pages[pool][sequence.page_at(pool, position)] = true;
      }
      if (const std::optional<SlotId> slot = sequence.slot_after(position)) {
        own.stale_slots[*slot] = false;
        other.stale_slots[*slot] = true;
      }
    }
    return *own.executor;
  }

  // All that a chunk from `position` on will read.
  void renew(Side& own, const Side& other, const Sequence& sequence, size_t position) {
    for (size_t pool = 0; pool < graph_.windows.size(); ++pool) {
      for (size_t first = first_visible(position, graph_.windows[pool]) / kPageTokens * kPageTokens; first < position;
           first += kPageTokens) {
        if (!own.stale_pages[pool][sequence.page_at(pool, first)]) continue;
        for (StateId id = 0; id < graph_.states.size(); ++id) {
          if (graph_.states[id].pool != pool) continue;
          const std::span page(crossing_.data(),
                               std::min(kPageTokens, position - first) * position_floats(graph_.states[id]));
          other.executor->state_port().read_page(id, sequence, first, page);
          own.executor->state_port().write_page(id, sequence, first, page);
        }
        own.stale_pages[pool][sequence.page_at(pool, first)] = false;
      }
    }

    const std::optional<SlotId> start = sequence.start_slot();
    if (!start || !own.stale_slots[*start]) return;
    for (RecurrentId id = 0; id < graph_.recurrent_states.size(); ++id) {
      const std::span slot(crossing_.data(), slot_floats(graph_.recurrent_states[id]));
      other.executor->state_port().read_slot(id, sequence, slot);
      own.executor->state_port().write_slot(id, sequence, slot);
    }
    own.stale_slots[*start] = false;
  }

  const Graph& graph_;
  std::array<Side, 2> sides_;  // for prompts, then for replies
  std::vector<float> crossing_;
};

}  // namespace

std::unique_ptr<Executor> load_relay(const Graph& graph, const Plan& plan, const Backend& device, const Backend& host,
                                     const Progress& progress) {
  std::unique_ptr<Executor> prompts = device.load(graph, plan, progress);
  std::unique_ptr<Executor> replies = host.load(graph, *plan.relay, progress);
  if (plan.relay_reads_prompts) std::swap(prompts, replies);
  return std::make_unique<RelayExecutor>(graph, plan, std::move(prompts), std::move(replies));
}

}  // namespace tovrin
