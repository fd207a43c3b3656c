#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace tovrin {

// A step that is being put together.
struct StepLoad {
  size_t rows = 1;
  double tokens = 1;  // that it is expected to yield
};

// How long a step takes on this device, by its number of rows when all of them want logits. That is far from a straight
// line, since kernels change with the rows.
class StepCosts {
 public:
  explicit StepCosts(bool is_recurrent) : is_recurrent_(is_recurrent) {}

  void record(size_t rows, double seconds);

  // Measured lately, or else estimated from the nearest size that was. The unit is arbitrary until one has been.
  double seconds(size_t rows) const;

  bool is_measured() const { return steps_ > 0; }
  bool is_fresh(size_t rows) const;  // whether that very size was measured lately

  struct Guesses {
    size_t count = 0;
    double gain = 0;  // in expected tokens
  };

  // As many guesses, up to `most`, as give a step the most tokens for its time. Each takes `seconds_each` to make, and
  // guess i is right with `odds(i)` if those before it were.
  Guesses best_guesses(const StepLoad& load, size_t most, double seconds_each,
                       const std::function<double(size_t)>& odds) const;

 private:
  struct Timing {
    double seconds = 0;
    uint64_t step = 0;  // when it was last measured; 0 is never
  };

  bool is_recurrent_;
  uint64_t steps_ = 0;
  std::array<Timing, 129> by_rows_{};
};

}  // namespace tovrin
