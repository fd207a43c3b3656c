#include "plan/race.h"

#include <algorithm>
#include <bit>
#include <set>

#include "backends/device_records.h"
#include "base/hash.h"
#include "graph/subgraph.h"
#include "plan/planner.h"
#include "plan/probe.h"

namespace tovrin {
namespace {

constexpr uint64_t kSampleBytes = uint64_t{128} << 20;  // more than a cache holds
constexpr size_t kMostSampleRows = 512;
constexpr size_t kMostSampleContext = 8192;
constexpr size_t kMostRepeats = 8;
constexpr std::chrono::milliseconds kLeastRace{200};

size_t prompt_rows(const Plan& plan) {
  return std::bit_floor(std::min({plan.limits.batch, plan.limits.context, kMostSampleRows}));
}

std::string race_name(const Graph& graph, const Plan& plan, const Backend& cpu) {
  std::vector<size_t> sizes;
  for (const Tensor& matrix : graph.matrices)
    sizes.insert(sizes.end(), {static_cast<size_t>(matrix.format), matrix.rows, matrix.columns});
  return fmt::format("{} with {} threads of {}, {} rows, {} model {:x}", kRaceTimings, cpu.profile().threads,
                     cpu.profile().instruction_set, prompt_rows(plan), plan.host ? "part of" : "whole",
                     hash_bytes(std::as_bytes(std::span(sizes))));
}

struct Sample {
  Graph graph;
  std::set<ValueId> inputs;
  size_t repeats = 1;  // that a GPU makes of a reply's step before it waits, as the whole model's would
};

// A GPU takes layers from the last. Those that end with only the output rows are passed over.
std::optional<Sample> take_sample(const Graph& graph, const Plan& plan) {
  size_t layers = 0;
  size_t whole_layers = 0;
  for (const Op& op : graph.ops) {
    layers = std::max(layers, op.layer.value_or(0) + 1);
    if (op.kind() == OpKind::kSelectRows && op.layer) whole_layers = *op.layer;
  }
  std::vector<bool> is_taken(graph.ops.size());
  size_t taken_layers = 0;
  uint64_t bytes = 0;
  for (size_t layer = std::max<size_t>(whole_layers, 1); layer-- > 0 && bytes < kSampleBytes; ++taken_layers) {
    for (size_t i = 0; i < graph.ops.size(); ++i) {
      is_taken[i] = is_taken[i] || (graph.ops[i].layer == layer && !(plan.host && plan.is_on_host[i]));
      if (!is_taken[i] || graph.ops[i].layer != layer) continue;
      for (const MatrixId matrix : graph.ops[i].matrices()) bytes += graph.matrices[matrix].bytes();
    }
  }
  if (bytes == 0) return std::nullopt;

  Sample sample{subgraph(graph, is_taken, true), {}, std::min(layers / taken_layers, kMostRepeats)};
  std::set<ValueId> made;
  for (const Op& op : sample.graph.ops) {
    std::ranges::copy_if(op.inputs(), std::inserter(sample.inputs, sample.inputs.end()),
                         [&](ValueId value) { return !made.contains(value); });
    std::ranges::copy(op.outputs(), std::inserter(made, made.end()));
    const auto* experts = std::get_if<ops::Experts>(&op.action);
    if (experts != nullptr && !made.contains(experts->choices)) return std::nullopt;
  }
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    if (!made.contains(value) && !sample.inputs.contains(value)) sample.graph.values[value].width = 0;
  }
  return sample;
}

Pace time_sample(const Sample& sample, const Backend& backend, const StepLimits& limits,
                 std::span<const Kernel> kernels, const Progress& progress) {
  const Graph& graph = sample.graph;
  const Plan plan = plan_probe(graph, backend, limits, kernels);
  const std::unique_ptr<Executor> executor = backend.load(graph, plan, {});
  executor->tune(progress);
  std::vector<PagePool> pools(plan.pools.begin(), plan.pools.end());
  PagePool slots({.pages = plan.slots});
  Sequence sequence(pools, limits.context, 1, plan.slots > 0 ? &slots : nullptr);

  // The best of at least two steps, since the first may compile. Each has new inputs, and so new experts.
  const auto time_step = [&](size_t rows, size_t repeats) {
    sequence.reserve(rows);
    Batch batch{.outputs = {rows - 1}};
    for (size_t row = 0; row < rows; ++row) batch.rows.push_back({0, row, &sequence});
    std::chrono::duration<double, std::micro> best = std::chrono::hours(1);
    std::chrono::nanoseconds spent{0};
    for (size_t round = 0; round < 2 || spent < kLeastRace; ++round) {
      if (progress) progress("timing the GPU against the CPU, once for this model", rows > 1 ? 1 : 0, 2);
      for (const ValueId input : sample.inputs) {
        const Value& value = graph.values[input];
        executor->write(input, probe_floats(batch.count(value.rows) * value.width, input + round, -1, 1));
      }
      const auto start = std::chrono::steady_clock::now();
      for (size_t i = 0; i < repeats; ++i) executor->run(batch, graph.ops);
      executor->is_finite(batch, graph.ops.back().result());
      const auto time = std::chrono::steady_clock::now() - start;
      best = std::min<decltype(best)>(best, time);
      if (round > 0) spent += std::max<std::chrono::nanoseconds>(time, kLeastRace / 100);
    }
    return best.count() / static_cast<double>(rows * repeats);
  };
  const double reply = time_step(1, plan.device.gpu ? sample.repeats : 1);
  return {time_step(prompt_rows(plan), 1), reply};
}

}  // namespace

std::optional<RaceResult> recorded_race(const Graph& graph, const Plan& plan, const Backend& gpu, const Backend& cpu) {
  const DeviceRecords::Timings& timings = gpu.records()->timings();
  const auto found = timings.find(race_name(graph, plan, cpu));
  if (found == timings.end()) return std::nullopt;
  std::map<std::string, double> times = found->second;
  const RaceResult result{{times["gpu prompt"], times["gpu reply"]}, {times["cpu prompt"], times["cpu reply"]}};
  return std::ranges::all_of(times, [](const auto& time) { return time.second > 0; }) ? std::optional(result)
                                                                                      : std::nullopt;
}

void record_race(const Graph& graph, const Plan& plan, const Backend& gpu, const Backend& cpu,
                 const RaceResult& result) {
  gpu.records()->add_timings({{race_name(graph, plan, cpu),
                               {{"gpu prompt", result.gpu.prompt},
                                {"gpu reply", result.gpu.reply},
                                {"cpu prompt", result.cpu.prompt},
                                {"cpu reply", result.cpu.reply}}}});
}

std::optional<RaceResult> run_race(const Graph& graph, const Plan& plan, const Backend& gpu, const Backend& cpu,
                                   const Progress& progress) {
  const std::optional<Sample> sample = take_sample(graph, plan);
  if (!sample) return std::nullopt;
  const StepLimits limits{std::min(plan.limits.context, kMostSampleContext), plan.limits.batch, plan.limits.outputs, 1,
                          1};
  return RaceResult{time_sample(*sample, gpu, limits, plan.kernels.chosen, progress),
                    time_sample(*sample, cpu, limits, cpu.kernels(), progress)};
}

}  // namespace tovrin
