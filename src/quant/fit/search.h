// Finds the line, weight = step * level + offset, that suits a group of weights best.
//
// The error has many local minima, so a grid of trial lines is rounded in full, one in each SIMD lane. Least squares
// then gives the best line for each trial's levels, and its error, from a few sums.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "quant/iq4_nl.h"

namespace tovrin::fit {

inline constexpr size_t kLanes = 4;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));
using IntegerLanes = int32_t __attribute__((vector_size(sizeof(Lanes))));

inline constexpr Lanes kLaneNumbers{0, 1, 2, 3};

// No format tells a smaller weight from zero, and the squares of larger ones fit a float.
inline constexpr float kNegligible = 1e-12F;

inline Lanes in_all_lanes(float value) { return Lanes{} + value; }

inline Lanes clamped(Lanes values, float least, float most) {
  values = values > least ? values : in_all_lanes(least);
  return values < most ? values : in_all_lanes(most);
}

// 0 for a step of 0.
inline Lanes inverse_of(Lanes steps) { return steps != 0 ? 1 / steps : Lanes{}; }

// Levels are what a code can stand for. Codes count them from the least.
template <int kFirst, int kLast>
struct EvenLevels {
  static constexpr float kLeast = kFirst;
  static constexpr float kMost = kLast;

  static Lanes nearest(Lanes values) {
    constexpr float kRounder = 0x1.8p23F;  // floats near it have no fraction
    return clamped(values, kLeast, kMost) + kRounder - kRounder;
  }
  static uint8_t code(float level) { return static_cast<uint8_t>(level - kLeast); }
};

struct Iq4Levels {
  static constexpr float kLeast = iq4_nl::kValues[0];
  static constexpr float kMost = iq4_nl::kValues[15];

  // Midpoints between levels are multiples of a half, so each half from the least level has one nearest code.
  static constexpr auto kCodes = [] {
    std::array<uint8_t, 2 * (iq4_nl::kValues[15] - iq4_nl::kValues[0]) + 1> codes{};
    uint8_t code = 0;
    for (size_t half = 0; half < codes.size(); ++half) {
      const int twice = static_cast<int>(half) + 2 * iq4_nl::kValues[0];
      if (code < 15 && twice >= iq4_nl::kValues[code] + iq4_nl::kValues[code + 1]) ++code;
      codes[half] = code;
    }
    return codes;
  }();
  static constexpr auto kLevels = [] {
    std::array<float, kCodes.size()> levels{};
    for (size_t half = 0; half < levels.size(); ++half)
      levels[half] = static_cast<float>(iq4_nl::kValues[kCodes[half]]);
    return levels;
  }();

  static Lanes nearest(Lanes values) {
    const auto halves = __builtin_convertvector((clamped(values, kLeast, kMost) - kLeast) * 2, IntegerLanes);
    return Lanes{kLevels[halves[0]], kLevels[halves[1]], kLevels[halves[2]], kLevels[halves[3]]};
  }
  static uint8_t code(float level) { return kCodes[static_cast<size_t>((level - kLeast) * 2)]; }
};

// Weights that share a line. Its error is the sum of cost * (weight - decoded)^2.
struct Group {
  std::span<const float> weights;
  std::span<const float> costs;
};

struct Line {
  float step = 0;
  float offset = 0;
};

// Keeps the line with the least error, and the first of equals.
class BestLine {
 public:
  void consider(Lanes errors, Lanes steps, Lanes offsets = Lanes{}) {
    const IntegerLanes better = errors < errors_;
    errors_ = better ? errors : errors_;
    steps_ = better ? steps : steps_;
    offsets_ = better ? offsets : offsets_;
  }

  Line line() const {
    size_t best = 0;
    for (size_t lane = 1; lane < kLanes; ++lane) best = errors_[lane] < errors_[best] ? lane : best;
    return {steps_[best], offsets_[best]};
  }

 private:
  Lanes errors_ = in_all_lanes(std::numeric_limits<float>::infinity());
  Lanes steps_{};
  Lanes offsets_{};
};

// Sums over a group, each term times its cost, where weight * inverse + shift = level + rest. Summing the rests and not
// the weights keeps an 8-bit format's error from cancelling away.
struct Moments {
  Lanes level{}, rest{}, level_level{}, level_rest{}, rest_rest{};
};

template <typename Levels>
[[gnu::always_inline]] inline Moments moments_of(const Group& group, Lanes inverses, Lanes shifts) {
  Moments sums;
  for (size_t i = 0; i < group.weights.size(); ++i) {
    const Lanes exact = group.weights[i] * inverses + shifts;
    const Lanes level = Levels::nearest(exact);
    const Lanes rest = exact - level;
    const Lanes costed_level = group.costs[i] * level;
    const Lanes costed_rest = group.costs[i] * rest;
    sums.level += costed_level;
    sums.rest += costed_rest;
    sums.level_level += costed_level * level;
    sums.level_rest += costed_level * rest;
    sums.rest_rest += costed_rest * rest;
  }
  return sums;
}

// The first value of the largest magnitude, with its sign.
inline float extreme_of(std::span<const float> values) {
  return *std::ranges::max_element(values, {}, [](float value) { return std::abs(value); });
}

// Where the trials put a group's extreme weight, in levels: `count` places from `first` on, `spacing` apart.
struct Sweep {
  float first;
  float spacing;
  size_t count;  // a multiple of kLanes
};

// The best line through zero.
template <typename Levels>
float search_step(const Group& group, std::span<const Sweep> sweeps) {
  const float extreme = extreme_of(group.weights);
  if (std::abs(extreme) < kNegligible) return 0;
  BestLine best;
  for (const Sweep& sweep : sweeps) {
    for (size_t trial = 0; trial < sweep.count; trial += kLanes) {
      const Lanes places = sweep.first + (kLaneNumbers + static_cast<float>(trial)) * sweep.spacing;
      const Moments sums = moments_of<Levels>(group, places / extreme, -Lanes{});
      const Lanes slope = sums.level_rest / sums.level_level;
      best.consider((sums.rest_rest - slope * sums.level_rest) / (places * places), (1 + slope) * extreme / places);
    }
  }
  return best.line().step;
}

// The best line with an offset, for levels from 0 that are to span about `least` to `most`.
template <typename Levels>
Line search_line(const Group& group, float least, float most) {
  // How far inside the first or last level each end of the span is put.
  constexpr std::array kInsets{0.0F, -0.6F, -0.3F, 0.3F, 0.6F, 0.9F};
  static_assert(kInsets.size() * kInsets.size() % kLanes == 0);
  if (most - least < kNegligible) return {.offset = least};
  float total_cost = 0;
  for (const float cost : group.costs) total_cost += cost;

  BestLine best;
  for (size_t trial = 0; trial < kInsets.size() * kInsets.size(); trial += kLanes) {
    Lanes bottoms{};
    Lanes spans{};
    for (size_t lane = 0; lane < kLanes; ++lane) {
      bottoms[lane] = kInsets[(trial + lane) / kInsets.size()];
      spans[lane] = Levels::kMost - kInsets[(trial + lane) % kInsets.size()] - bottoms[lane];
    }
    const Lanes inverses = spans / (most - least);
    const Lanes shifts = bottoms - least * inverses;
    const Moments sums = moments_of<Levels>(group, inverses, shifts);
    const Lanes variance = sums.level_level - sums.level * sums.level / total_cost;
    const Lanes covariance = sums.level_rest - sums.level * sums.rest / total_cost;
    const Lanes slope = variance > 1e-5F * sums.level_level ? covariance / variance : Lanes{};  // or all levels are one
    const Lanes intercept = (sums.rest - slope * sums.level) / total_cost;
    const Lanes errors = sums.rest_rest - intercept * sums.rest - slope * sums.level_rest;
    best.consider(errors / (spans * spans), (1 + slope) / inverses, (intercept - shifts) / inverses);
  }
  return best.line();
}

// The errors of lines as they stand.
template <typename Levels>
Lanes errors_of(const Group& group, Lanes steps, Lanes offsets = Lanes{}) {
  const Lanes inverses = inverse_of(steps);
  Lanes errors{};
  for (size_t i = 0; i < group.weights.size(); ++i) {
    const Lanes above = group.weights[i] - offsets;
    const Lanes error = above - steps * Levels::nearest(above * inverses);
    errors += group.costs[i] * error * error;
  }
  return errors;
}

template <typename Levels>
void round_group(const Group& group, Line line, uint8_t* codes) {
  const Lanes inverse = inverse_of(in_all_lanes(line.step));
  for (size_t i = 0; i < group.weights.size(); i += kLanes) {
    const Lanes weights{group.weights[i], group.weights[i + 1], group.weights[i + 2], group.weights[i + 3]};
    const Lanes levels = Levels::nearest((weights - line.offset) * inverse);
    for (size_t lane = 0; lane < kLanes; ++lane) codes[i + lane] = Levels::code(levels[lane]);
  }
}

}  // namespace tovrin::fit
