#include "engine/step_costs.h"

#include <algorithm>

namespace tovrin {
namespace {

// A timing is forgotten, since costs change with the depth and the machine's load, and one slow step should not bar a
// size for good.
constexpr uint64_t kFreshSteps = 512;

constexpr double kLeastGain = 1.08;  // of tokens for the time, to cover errors in the odds and the costs

// Relative to one row. Eight take 1.8 to 2.2 times as long on Zen 3 and 5, and less on a GPU.
double usual_cost(size_t rows) { return 1 + 0.15 * static_cast<double>(rows - 1); }

}  // namespace

bool StepCosts::is_fresh(size_t rows) const {
  return rows < by_rows_.size() && by_rows_[rows].step > 0 && steps_ - by_rows_[rows].step < kFreshSteps;
}

// Noise only ever slows a step, so a quicker one counts for more.
void StepCosts::record(size_t rows, double seconds) {
  if (rows == 0 || rows >= by_rows_.size()) return;
  const double known = this->seconds(rows);
  const double weight = steps_ == 0 || seconds < known ? (is_fresh(rows) ? 0.5 : 1) : is_fresh(rows) ? 0.2 : 0.7;
  by_rows_[rows] = {known + weight * (seconds - known), ++steps_};
}

double StepCosts::seconds(size_t rows) const {
  for (size_t distance = 0; distance < rows + by_rows_.size(); ++distance) {
    for (const size_t near : {rows - std::min(distance, rows), rows + distance}) {
      if (is_fresh(near)) return by_rows_[near].seconds * usual_cost(rows) / usual_cost(near);
    }
  }
  return usual_cost(rows);
}

StepCosts::Guesses StepCosts::best_guesses(const StepLoad& load, size_t most, double seconds_each,
                                           const std::function<double(size_t)>& odds) const {
  Guesses best;
  double best_rate = load.tokens / seconds(load.rows) * (1 + (kLeastGain - 1) / load.tokens);
  double all_right = 1;
  double gain = 0;
  for (size_t count = 1; count <= most; ++count) {
    all_right *= odds(count - 1);
    gain += all_right;
    double time = seconds(load.rows + count) + seconds_each * static_cast<double>(count);
    // After a wrong guess, the next step runs the kept rows again, and so does the one after if that fails too.
    if (is_recurrent_) {
      const double repeated = (1 - all_right) * (1 + gain) / std::max(all_right, 0.25);
      time += repeated * (seconds(load.rows + count) - seconds(load.rows)) / static_cast<double>(count);
    }
    if (const double rate = (load.tokens + gain) / time; rate > best_rate) {
      best = {count, gain};
      best_rate = rate;
    }
  }
  return best;
}

}  // namespace tovrin
