// `--device auto` times a GPU against the CPU, once for each model's sizes. On a phone either may win, or each may win
// one phase: they share the memory that limits a reply, and differ in the arithmetic that limits a prompt.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "backends/backend.h"

namespace tovrin {

// Microseconds a token, for the same few layers.
struct Pace {
  double prompt = 0;
  double reply = 0;
};

struct RaceResult {
  Pace gpu;
  Pace cpu;

  // Each is the time of a typical turn of a chat, relative to the others.
  double on_gpu() const { return turn(gpu.prompt, gpu.reply); }
  double on_cpu() const { return turn(cpu.prompt, cpu.reply); }
  double on_both() const { return turn(std::min(gpu.prompt, cpu.prompt), std::min(gpu.reply, cpu.reply)); }

 private:
  static double turn(double prompt, double reply) { return 1000 * prompt + 250 * reply; }
};

// The results are among the GPU's timings, under names that start with this.
inline constexpr std::string_view kRaceTimings = "against the CPU";

// `plan` is the GPU's, without a relay.
std::optional<RaceResult> recorded_race(const Graph& graph, const Plan& plan, const Backend& gpu, const Backend& cpu);
void record_race(const Graph& graph, const Plan& plan, const Backend& gpu, const Backend& cpu,
                 const RaceResult& result);

// Its kernels have been checked. None if it leaves the GPU no layers that could run alone.
std::optional<RaceResult> run_race(const Graph& graph, const Plan& plan, const Backend& gpu, const Backend& cpu,
                                   const Progress& progress);

}  // namespace tovrin
