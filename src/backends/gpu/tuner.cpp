#include "backends/gpu/tuner.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <set>

#include "backends/gpu/ops/ops.h"
#include "base/arithmetic.h"
#include "base/environment.h"

namespace tovrin::gpu {
namespace {

constexpr size_t kDefaultTrials = 12;
constexpr size_t kRounds = 4;
constexpr std::chrono::milliseconds kLeastTiming{400};
constexpr std::chrono::seconds kMostTiming{3};
constexpr std::chrono::seconds kMostCompiling{15};  // for each kind of step: some drivers take seconds a program

// $TOVRIN_GPU_TRIALS. A software device's timings say nothing, so it has none unless they are asked for.
size_t most_trials(const GpuProfile& gpu) {
  size_t trials = gpu.kind == GpuKind::kSoftware ? 0 : kDefaultTrials;
  const std::string text = first_variable({"TOVRIN_GPU_TRIALS"});
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), trials);
  if (!text.empty() && (error != std::errc() || end != text.data() + text.size())) {
    fail("TOVRIN_GPU_TRIALS is \"{}\", but must be a count", text);
  }
  return trials;
}

// The ops outside layers, and the first `repeats` layers of each mix of ops, formats and windows.
std::vector<std::span<const Op>> sample_ops(const Graph& graph, size_t repeats) {
  std::vector<std::span<const Op>> sample;
  std::map<std::vector<size_t>, size_t> seen;
  for (auto first = graph.ops.begin(), last = first; first != graph.ops.end(); first = last) {
    std::vector<size_t> mix;
    for (; last != graph.ops.end() && last->layer == first->layer; ++last) {
      mix.push_back(static_cast<size_t>(last->kind()));
      for (const MatrixId matrix : last->matrices()) mix.push_back(static_cast<size_t>(graph.matrices[matrix].format));
      if (const auto* attention = std::get_if<ops::Attention>(&last->action))
        mix.push_back(graph.states[attention->state].pool);
    }
    if (seen[mix]++ < repeats) sample.emplace_back(first, last);
  }
  return sample;
}

// A trial that the driver refuses is left empty, and so wins nothing.
void if_it_compiles(const std::function<void()>& work) {
  try {
    work();
  } catch (const KernelError&) {
    return;
  }
}

class StepTuner {
 public:
  StepTuner(OpenDevice& gpu, const Setting& setting, const StepShape& shape)
      : gpu_(gpu),
        setting_(setting),
        shape_(shape),
        sample_(sample_ops(setting.graph, shape.rows > kFewRows ? 2 : 6)) {}

  // `report` is told each trial's number.
  void run(size_t trial_limit, const std::function<void(size_t)>& report) {
    size_t trials = 0;
    for (const Choice* choice : lower(0).choices) {
      if (!choice->winner && choice->shapes.size() > 1)
        trials = std::max(trials, std::min(trial_limit, choice->shapes.size()));
    }
    if (trials == 0) return;
    std::vector<Trial> all;
    const auto deadline = std::chrono::steady_clock::now() + kMostCompiling;
    while (all.size() < trials && (all.size() < 2 || std::chrono::steady_clock::now() < deadline)) {
      report(all.size());
      const size_t first = all.size();
      std::vector<Dispatch> dispatches;  // of enough trials to keep the compiler's threads busy
      while (all.size() < std::min(trials, first + ceil_div(gpu_.profile.threads, 4))) {
        std::ranges::copy(all.emplace_back(Trial{lower(all.size())}).recorder.dispatches,
                          std::back_inserter(dispatches));
      }
      if_it_compiles([&] { gpu_.compile(dispatches); });
    }
    for (Trial& trial : all)
      if_it_compiles([&] { trial.script = gpu_.record(setting_.memory, trial.recorder.dispatches, true); });

    // A GPU slows its clocks while the compiler works, so the trials take turns until it has long been busy.
    const auto start = std::chrono::steady_clock::now();
    const auto goes_on = [&](size_t round) {
      const auto time = std::chrono::steady_clock::now() - start;
      return round == 0 || time < kLeastTiming || (round < kRounds && time < kMostTiming);
    };
    for (size_t round = 0; goes_on(round); ++round) {
      for (size_t trial = 0; trial < all.size(); ++trial) time(all[trial], trial);
    }
  }

  const DeviceRecords::Timings& timings() const { return timings_; }

 private:
  struct Trial {
    Recorder recorder;
    Script script;
  };

  Recorder lower(size_t trial) const {
    setting_.chooser.start_trial(trial);
    Recorder recorder(setting_, shape_);
    for (const std::span<const Op> ops : sample_) record_ops(recorder, ops);
    setting_.chooser.start_trial(0);
    return recorder;
  }

  void time(Trial& trial, size_t number) {
    for (const auto& [index, nanoseconds] : gpu_.time(trial.script)) {
      const Choice* choice = index ? trial.recorder.choices[*index] : nullptr;
      if (choice == nullptr || choice->winner || number >= choice->shapes.size()) continue;
      const double microseconds =
          nanoseconds / 1000 / static_cast<double>(std::ranges::count(trial.script.timed_choices, index));
      double& best = timings_[choice->key].try_emplace(choice->shapes[number].name(), microseconds).first->second;
      best = std::min(best, microseconds);
    }
  }

  OpenDevice& gpu_;
  const Setting& setting_;
  StepShape shape_;
  std::vector<std::span<const Op>> sample_;
  DeviceRecords::Timings timings_;
};

}  // namespace

void tune_shapes(OpenDevice& gpu, const Setting& setting, const Progress& progress, const BeginStep& begin_step) {
  const std::array subject{std::string("timing kernel shapes")};
  const size_t trials = most_trials(*gpu.profile.gpu);
  if (trials < 2 || gpu.records.has_failed(subject[0])) return;

  // Rows and depth: a reply near the start, further on and far on, a whole batch, and a step with several outputs.
  const StepLimits& limits = setting.plan.limits;
  const size_t batch = std::min({limits.batch, limits.context, size_t{512}});
  std::vector<std::pair<size_t, size_t>> steps{
      {1, 96}, {1, 1024}, {1, 4608}, {batch, batch}, {std::min({limits.outputs, batch, kFewRows}), 96}};
  if (setting.graph.is_encoder) steps = {{limits.batch, limits.batch}};
  for (size_t i = 0; i < steps.size(); ++i) {
    StepTuner tuner(gpu, setting, begin_step(steps[i].first, std::min(steps[i].second, limits.context)));
    std::optional<DeviceRecords::CrashMarker> marker;
    try {
      tuner.run(trials, [&](size_t trial) {
        if (!marker) marker.emplace(gpu.records, subject);
        if (progress) progress("timing kernels, once for this GPU", i * trials + trial, steps.size() * trials);
      });
    } catch (const DeviceLost& error) {
      gpu.records.set_verdict(subject[0], error.what());
      throw;
    }
    if (tuner.timings().empty()) continue;
    gpu.records.add_timings(tuner.timings());
    gpu.keep_new_pipelines();
    setting.chooser.forget();
  }
}

}  // namespace tovrin::gpu
