#include "engine/step_costs.h"

#include <algorithm>

namespace tovrin {
namespace {

// A timing is forgotten, since costs change with the depth and the machine's load, and one slow step should not bar a
// size for good.
constexpr uint64_t kFreshSteps = 512;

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

}  // namespace tovrin
