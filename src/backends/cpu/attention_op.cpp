// A task takes the queries that share a key head, a few tokens' worth at a time, so that each key is read once for all.
// With enough such tasks, each walks its segments and merges as it goes. With few, as in decoding, segments become
// tasks of their own and are merged afterwards, in the same order.
#include <algorithm>
#include <array>

#include "backends/cpu/ops.h"
#include "base/arithmetic.h"

namespace tovrin::cpu {
namespace {

// There is room to keep every segment's result for this many tokens at the end of a full context.
constexpr size_t kSplitTokens = 4;

// Consecutive queries of one sequence, the same for each key head. Query q is head q % group of row q / group, where
// `group` heads share a key head.
struct QueryRun {
  size_t first_query;
  size_t queries;
  size_t first_segment;
  size_t segments;
  size_t segments_before;  // of all earlier runs
  size_t partials_before;  // queries times segments, of all earlier runs
};

struct SharedScratch {
  size_t partial_capacity;
  QueryRun* runs;
  float* partials;  // [key head][run][segment][query]
  size_t bytes;

  SharedScratch(Carver carver, const StepLimits& limits, size_t heads, size_t group, const HeadLayout& head)
      : partial_capacity(kSplitTokens * heads * ceil_div(limits.context, kSegmentKeys)),
        runs(carver.take<QueryRun>(limits.batch * ceil_div(group, kTaskQueries))),
        partials(carver.take<float>(partial_capacity * head.partial_floats)),
        bytes(carver.bytes()) {}
};

struct ThreadScratch {
  float* queries;
  float* scores;
  float* partials;
  float* totals;
  size_t bytes;

  ThreadScratch(Carver carver, const HeadLayout& head)
      : queries(carver.take<float>(kTaskQueries * head.query_floats)),
        scores(carver.take<float>(kTaskQueries * kSegmentKeys)),
        partials(carver.take<float>(kTaskQueries * head.partial_floats)),
        totals(carver.take<float>(kTaskQueries * head.partial_floats)),
        bytes(carver.bytes()) {}
};

class AttentionStep {
 public:
  AttentionStep(Workspace& work, const Batch& batch, const ops::Attention& op)
      : work_(work),
        batch_(batch),
        op_(op),
        rows_(work.graph.values[op.q].rows),
        kernels_(*work.routine(OpKind::kAttention, batch.count(rows_)).kernels),
        kv_heads_(work.graph.states[op.state].kv_heads),
        window_(work.graph.windows[work.graph.states[op.state].pool]),
        head_(head_layout(work.graph.states[op.state])),
        group_(work.width(op.q) / head_.head_dim / kv_heads_),
        shared_(work.shared_scratch(), work.plan.limits, group_ * kv_heads_, group_, head_) {
    list_runs();
  }

  void run() const {
    const bool few_tasks = runs_.size() * kv_heads_ < kLeastTasksAThread * work_.threads.size();
    if (few_tasks && segments_ > runs_.size() && partials_ * kv_heads_ <= shared_.partial_capacity) {
      run_segments_apart();
    } else {
      run_whole();
    }
  }

 private:
  void list_runs() {
    size_t count = 0;
    for (size_t first_row = 0, end_row = 0; first_row < batch_.count(rows_); first_row = end_row) {
      while (end_row < batch_.count(rows_) &&
             batch_.row(rows_, end_row).sequence == batch_.row(rows_, first_row).sequence)
        ++end_row;
      for (size_t query = first_row * group_; query < end_row * group_; query += kTaskQueries) {
        const size_t queries = std::min(kTaskQueries, end_row * group_ - query);
        const size_t first_segment = visible(query).begin / kSegmentKeys;
        const size_t segments = ceil_div(visible(query + queries - 1).end, kSegmentKeys) - first_segment;
        shared_.runs[count++] = {query, queries, first_segment, segments, segments_, partials_};
        segments_ += segments;
        partials_ += segments * queries;
      }
    }
    runs_ = {shared_.runs, count};
  }

  void run_whole() const {
    work_.threads.for_each(runs_.size() * kv_heads_, [&](size_t task, size_t thread) {
      const size_t kv_head = task / runs_.size();
      const QueryRun& run = runs_[task % runs_.size()];
      const ThreadScratch scratch(work_.thread_scratch(thread), head_);
      gather_queries(run, kv_head, scratch);
      attend(run, kv_head, 0, scratch, scratch.totals);
      for (size_t segment = 1; segment < run.segments; ++segment) {
        attend(run, kv_head, segment, scratch, scratch.partials);
        merge(run, scratch.partials, scratch.totals);
      }
      finish(run, kv_head, scratch.totals);
    });
  }

  void run_segments_apart() const {
    const auto partials_of = [&](const QueryRun& run, size_t kv_head, size_t segment) {
      return shared_.partials +
             (kv_head * partials_ + run.partials_before + segment * run.queries) * head_.partial_floats;
    };
    work_.threads.for_each(segments_ * kv_heads_, [&](size_t task, size_t thread) {
      const size_t kv_head = task / segments_;
      const QueryRun& run = *(std::ranges::upper_bound(runs_, task % segments_, {}, &QueryRun::segments_before) - 1);
      const size_t segment = task % segments_ - run.segments_before;
      const ThreadScratch scratch(work_.thread_scratch(thread), head_);
      gather_queries(run, kv_head, scratch);
      attend(run, kv_head, segment, scratch, partials_of(run, kv_head, segment));
    });
    work_.threads.for_each(runs_.size() * kv_heads_, [&](size_t task, size_t /*thread*/) {
      const size_t kv_head = task / runs_.size();
      const QueryRun& run = runs_[task % runs_.size()];
      float* totals = partials_of(run, kv_head, 0);
      for (size_t segment = 1; segment < run.segments; ++segment)
        merge(run, partials_of(run, kv_head, segment), totals);
      finish(run, kv_head, totals);
    });
  }

  KeyRange visible(size_t query) const {
    const Batch::Row& row = batch_.row(rows_, query / group_);
    return {first_visible(row.position, window_), row.last_visible() + 1};
  }

  float* head_in(ValueId value, size_t query, size_t kv_head) const {
    return work_.memory.row(value, query / group_) + (kv_head * group_ + query % group_) * head_.head_dim;
  }

  void gather_queries(const QueryRun& run, size_t kv_head, const ThreadScratch& scratch) const {
    for (size_t q = 0; q < run.queries; ++q) {
      kernels_.prepare_query(head_, head_in(op_.q, run.first_query + q, kv_head), op_.scale,
                             scratch.queries + q * head_.query_floats);
    }
  }

  void attend(const QueryRun& run, size_t kv_head, size_t segment, const ThreadScratch& scratch,
              float* partials) const {
    const size_t start = (run.first_segment + segment) * kSegmentKeys;
    const auto within_segment = [&](size_t position) {
      return std::clamp(position, start, start + kSegmentKeys) - start;
    };
    std::array<KeyRange, kTaskQueries> ranges;
    for (size_t q = 0; q < run.queries; ++q) {
      const KeyRange keys = visible(run.first_query + q);
      ranges[q] = {within_segment(keys.begin), within_segment(keys.end)};
    }

    AttentionTask task{.head = head_,
                       .queries = scratch.queries,
                       .query_count = run.queries,
                       .visible = ranges.data(),
                       .pages = {},
                       .scores = scratch.scores,
                       .partials = partials};
    const Sequence& sequence = *batch_.row(rows_, run.first_query / group_).sequence;
    for (size_t page = ranges[0].begin / kPageTokens; page * kPageTokens < ranges[run.queries - 1].end; ++page) {
      task.pages[page] = work_.memory.page(op_.state, sequence, start + page * kPageTokens) + kv_head * head_.bytes;
    }
    kernels_.attend(task);
  }

  void merge(const QueryRun& run, const float* partials, float* totals) const {
    for (size_t at = 0; at < run.queries * head_.partial_floats; at += head_.partial_floats) {
      kernels_.merge(head_, partials + at, totals + at);
    }
  }

  void finish(const QueryRun& run, size_t kv_head, const float* totals) const {
    for (size_t q = 0; q < run.queries; ++q) {
      const float* total = totals + q * head_.partial_floats;
      float* out = head_in(op_.out, run.first_query + q, kv_head);
      kernels_.scale(total, 1 / total[head_.padded_dim + 1], head_.head_dim, out);
      if (op_.gate) kernels_.sigmoid_gate(head_in(*op_.gate, run.first_query + q, kv_head), out, head_.head_dim, out);
    }
  }

  Workspace& work_;
  const Batch& batch_;
  const ops::Attention& op_;
  RowSet rows_;
  const Kernels& kernels_;
  size_t kv_heads_;
  size_t window_;
  HeadLayout head_;
  size_t group_;
  SharedScratch shared_;
  std::span<const QueryRun> runs_;
  size_t segments_ = 0;  // of all runs
  size_t partials_ = 0;
};

}  // namespace

ScratchSize scratch_size(const Graph& graph, const StepLimits& limits, const ops::Attention& op) {
  const AttentionState& state = graph.states[op.state];
  const HeadLayout head = head_layout(state);
  const size_t heads = graph.values[op.q].width / state.head_dim;
  return {SharedScratch(Carver(), limits, heads, heads / state.kv_heads, head).bytes,
          ThreadScratch(Carver(), head).bytes};
}

void run(Workspace& work, const Batch& batch, const ops::Attention& op) { AttentionStep(work, batch, op).run(); }

}  // namespace tovrin::cpu
