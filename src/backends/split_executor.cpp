#include "backends/split_executor.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "graph/subgraph.h"

namespace tovrin {
namespace {

class SplitExecutor final : public Executor {
 public:
  SplitExecutor(const Graph& graph, const Plan& plan, const Backend& device, const Backend& host,
                const Progress& progress)
      : graph_(graph), makers_(graph.values.size()), has_crossed_(graph.values.size()) {
    for (const bool is_host : {false, true}) {
      Side& side = sides_[is_host ? 1 : 0];
      side.graph = subgraph(graph, plan.is_on_host, is_host);
      side.executor = (is_host ? host : device).load(side.graph, is_host ? *plan.host : plan, progress);
    }
    std::array<size_t, 2> counts{};
    for (size_t i = 0; i < graph.ops.size(); ++i) {
      const size_t side = plan.is_on_host[i] ? 1 : 0;
      Place& place = places_.emplace_back(Place{sides_[side].executor.get(), &sides_[side].graph.ops[counts[side]++]});
      place.outputs = graph.ops[i].outputs();
      for (const ValueId value : place.outputs) makers_[value] = place.executor;
      for (const ValueId value : graph.ops[i].inputs()) {
        if (makers_[value] == nullptr) readers_[value].insert(place.executor);
        if (makers_[value] != nullptr && makers_[value] != place.executor) place.imports.push_back(value);
      }
    }
  }

  void run(const Batch& batch, std::span<const Op> ops) override {
    for (std::span<const Place> rest = places_of(ops); !rest.empty();) {
      const auto end =
          std::ranges::find_if(rest, [&](const Place& place) { return place.executor != rest[0].executor; });
      const std::span<const Place> stretch(rest.begin(), end);
      prepare(batch, stretch);
      stretch[0].executor->run(batch, {stretch[0].op, stretch.size()});
      rest = rest.subspan(stretch.size());
    }
  }

  std::chrono::nanoseconds time(const Batch& batch, const Op& op) override {
    const std::span<const Place> stretch = places_of({&op, 1});
    prepare(batch, stretch);
    return stretch[0].executor->time(batch, *stretch[0].op);
  }

  std::span<const float> read(const Batch& batch, ValueId value) override { return makers_[value]->read(batch, value); }
  bool is_finite(const Batch& batch, ValueId value) override { return makers_[value]->is_finite(batch, value); }
  void tune(const Progress& progress) override { sides_[0].executor->tune(progress); }

  void write(ValueId value, std::span<const float> rows) override {
    if (makers_[value] == nullptr) {
      for (Executor* reader : readers_[value]) reader->write(value, rows);
      return;
    }
    makers_[value]->write(value, rows);
    has_crossed_[value] = false;
  }

 private:
  struct Side {
    Graph graph;
    std::unique_ptr<Executor> executor;
  };

  struct Place {
    Executor* executor = nullptr;
    const Op* op = nullptr;  // in that executor's graph
    std::vector<ValueId> imports;
    std::vector<ValueId> outputs;
  };

  std::span<const Place> places_of(std::span<const Op> ops) const {
    return std::span(places_).subspan(static_cast<size_t>(ops.data() - graph_.ops.data()), ops.size());
  }

  // What a stretch imports is alive at its start, so no op of it has that place in the arena yet.
  void prepare(const Batch& batch, std::span<const Place> stretch) {
    for (const Place& place : stretch) {
      for (const ValueId value : place.imports) {
        if (!has_crossed_[value]) place.executor->write(value, read(batch, value));
        has_crossed_[value] = true;
      }
      for (const ValueId value : place.outputs) has_crossed_[value] = false;
    }
  }

  const Graph& graph_;
  std::array<Side, 2> sides_;  // the device, then the host
  std::vector<Place> places_;
  std::vector<Executor*> makers_;
  std::map<ValueId, std::set<Executor*>> readers_;  // of the values that no op makes
  std::vector<bool> has_crossed_;
};

}  // namespace

std::unique_ptr<Executor> load_split(const Graph& graph, const Plan& plan, const Backend& device, const Backend& host,
                                     const Progress& progress) {
  return std::make_unique<SplitExecutor>(graph, plan, device, host, progress);
}

}  // namespace tovrin
