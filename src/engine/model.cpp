#include "engine/model.h"

#include <algorithm>

#include "base/error.h"
#include "engine/profile.h"
#include "engine/session.h"
#include "engine/tripwire.h"
#include "models/models.h"
#include "plan/planner.h"

namespace tovrin {
namespace {

Graph record_graph(const Checkpoint& checkpoint, const ModelOptions& options) {
  for (const WeightFormat format : {options.key_format, options.value_format}) {
    if (format != WeightFormat::F16 && format != WeightFormat::Q8_0) {
      fail("the attention cache cannot be kept in {}. Use F16 or Q8_0", format_info(format).name);
    }
  }
  Graph graph = record_graph(checkpoint);
  for (AttentionState& state : graph.states) {
    state.key_format = options.key_format;
    state.value_format = options.value_format;
  }
  return graph;
}

// None for a checkpoint that was made in memory.
std::optional<PackSource> pack_source(const Checkpoint& checkpoint) {
  std::error_code error;
  const std::filesystem::path path = canonical(checkpoint.path, error);
  if (error || checkpoint.files.empty()) return std::nullopt;
  return PackSource{checkpoint.name, path, checkpoint.files};
}

}  // namespace

PlannedModel::PlannedModel(const Checkpoint& checkpoint, const ModelOptions& options)
    : graph(record_graph(checkpoint, options)),
      backend(open_backend({options.device, options.cpu_isa, options.threads, &graph, options.notify})),
      plan(make_plan(graph, *backend,
                     {.limits = {options.context, options.batch, options.outputs, options.sequences, options.snapshots},
                      .trained_context = checkpoint.settings.trained_context,
                      .memory_bytes = options.memory_bytes,
                      .source = pack_source(checkpoint),
                      .pack_folder = options.pack_folder.empty() ? default_pack_folder() : options.pack_folder})) {}

Model::Model(PlannedModel planned, const Progress& progress)
    : graph_(std::move(planned.graph)), plan_(std::move(planned.plan)) {
  if (!plan_.fits()) fail("{}", explain_shortfall(graph_, *planned.backend, plan_));
  executor_ = planned.backend->load(graph_, plan_, progress);
  for (const PoolShape& shape : plan_.pools) pools_.emplace_back(shape);
  if (plan_.slots > 0) slots_.emplace(PoolShape{.pages = plan_.slots});
  batch_.rows.reserve(plan_.limits.batch);
  batch_.outputs.reserve(plan_.limits.outputs);
}

void Model::check(std::span<const Chunk> chunks) const {
  size_t tokens = 0;
  size_t outputs = 0;
  for (const Chunk& chunk : chunks) {
    TOVRIN_ASSERT(&chunk.session->model() == this && chunk.outputs <= chunk.tokens.size());
    TOVRIN_ASSERT(std::ranges::count(chunks, chunk.session, &Chunk::session) == 1);
    chunk.session->check_room(chunk.tokens.size());
    for (const Token token : chunk.tokens) {
      if (token < 0 || static_cast<size_t>(token) >= vocabulary_size()) {
        fail("token {} is outside the model's vocabulary of {}", token, vocabulary_size());
      }
    }
    tokens += chunk.tokens.size();
    outputs += chunk.outputs;
  }
  if (tokens > plan_.limits.batch || outputs > plan_.limits.outputs) {
    fail("a step of {} tokens and {} outputs is more than the {} and {} that the model was loaded for", tokens, outputs,
         plan_.limits.batch, plan_.limits.outputs);
  }
}

void Model::run_ops(std::span<const Op> ops) {
  if (profile_) return profile_->run(*executor_, batch_, ops);
  executor_->run(batch_, ops);
}

void Model::run(std::span<const Chunk> chunks, const Progress& progress) {
  batch_.rows.clear();
  batch_.outputs.clear();
  for (const Chunk& chunk : chunks) {
    Sequence& sequence = chunk.session->sequence_;
    sequence.reserve(chunk.tokens.size());
    for (size_t i = 0; i < chunk.tokens.size(); ++i) {
      if (i + chunk.outputs >= chunk.tokens.size()) batch_.outputs.push_back(batch_.rows.size());
      batch_.rows.push_back({chunk.tokens[i], sequence.length() + i, &sequence});
    }
  }

  const std::vector<Op>& ops = graph_.ops;
  for (auto first = ops.begin(), last = ops.end(); first != ops.end(); first = last) {
    if (progress) {
      progress("reading the prompt", static_cast<uint64_t>(first - ops.begin()), ops.size());
      last = std::find_if(first, ops.end(), [&](const Op& op) { return op.layer != first->layer; });
    }
    run_ops({first, last});
  }
  check_finite(graph_, *executor_, batch_);
}

// After part of a chunk was committed, recurrent state may stand at an earlier slot. The tokens since then are fewer
// than a step.
void Model::catch_up(Session& session) {
  const Chunk chunk{&session, session.tokens().subspan(session.sequence_.length())};
  if (chunk.tokens.empty()) return;
  run({&chunk, 1}, {});
  session.sequence_.commit(chunk.tokens.size());
}

std::span<const float> Model::step(std::span<const Chunk> chunks, const Progress& progress) {
  check(chunks);
  for (const Chunk& chunk : chunks) {
    chunk.session->tentative_.clear();
    catch_up(*chunk.session);
  }
  run(chunks, progress);
  for (const Chunk& chunk : chunks) chunk.session->tentative_.assign(chunk.tokens.begin(), chunk.tokens.end());
  return executor_->read(batch_, graph_.logits);
}

}  // namespace tovrin
