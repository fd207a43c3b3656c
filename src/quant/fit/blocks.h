// Chooses the scales and codes of a block, for each of the four ways in which formats arrange their scales.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "base/half.h"
#include "quant/fit/search.h"

namespace tovrin::fit {

// A block's fields before they are packed. Each arrangement uses some of them.
template <size_t kWeights>
struct Fields {
  uint16_t scale = 0;   // fp16
  uint16_t offset = 0;  // fp16: the least weight, or the scale of the groups' minimums
  std::array<int, kWeights / 16> group_scales{};
  std::array<int, kWeights / 16> group_mins{};
  std::array<uint8_t, kWeights> codes{};
};

inline Group group_of(const Group& block, size_t index, size_t size) {
  return {block.weights.subspan(index * size, size), block.costs.subspan(index * size, size)};
}

// The fp16 unit of which `widest` is about `multiple` times. Where fp16 is coarse it errs upwards, so that `widest`
// stays within reach.
inline uint16_t unit_for(float widest, float multiple) {
  const uint16_t nearest = float_to_half(widest / multiple);
  const bool falls_short = std::abs(half_to_float(nearest) * multiple) < 0.995F * std::abs(widest);
  return static_cast<uint16_t>(nearest + (falls_short ? 1 : 0));
}

// The four whole multiples of `unit` around `value`, moved by `shift` and kept within a range.
inline Lanes multiples_near(float value, float unit, float shift, float least, float most) {
  return clamped(std::floor(unit == 0 ? 0 : value / unit) - 1 + shift + kLaneNumbers, least, most);
}

inline int multiple_of(float value, float unit) { return unit == 0 ? 0 : static_cast<int>(std::lround(value / unit)); }

// weight = scale * level
template <typename Levels>
Fields<32> fit_scale(const Group& block, std::span<const Sweep> sweeps) {
  Fields<32> fields{.scale = unit_for(search_step<Levels>(block, sweeps), 1)};
  round_group<Levels>(block, {half_to_float(fields.scale)}, fields.codes.data());
  return fields;
}

// weight = scale * level + offset
template <typename Levels>
Fields<32> fit_scale_and_offset(const Group& block) {
  const auto [least, most] = std::ranges::minmax(block.weights);
  const Line line = search_line<Levels>(block, least, most);
  Fields<32> fields{.scale = unit_for(line.step, 1), .offset = float_to_half(line.offset)};
  round_group<Levels>(block, {half_to_float(fields.scale), half_to_float(fields.offset)}, fields.codes.data());
  return fields;
}

// weight = scale * group_scale * level, where a group's scale is from -kReach to kReach - 1.
template <typename Levels, size_t kGroupWeights, int kReach>
Fields<256> fit_group_scales(const Group& block, std::span<const Sweep> sweeps) {
  std::array<float, 256 / kGroupWeights> steps{};
  for (size_t g = 0; g < steps.size(); ++g) steps[g] = search_step<Levels>(group_of(block, g, kGroupWeights), sweeps);
  Fields<256> fields{.scale = unit_for(extreme_of(steps), -kReach)};
  const float unit = half_to_float(fields.scale);
  if (!std::isfinite(unit)) return fields;

  for (size_t g = 0; g < steps.size(); ++g) {
    const Group group = group_of(block, g, kGroupWeights);
    BestLine best;
    for (const float shift : {-2.0F, 2.0F}) {
      const Lanes trials = unit * multiples_near(steps[g], unit, shift, -kReach, kReach - 1);
      best.consider(errors_of<Levels>(group, trials), trials);
    }
    fields.group_scales[g] = multiple_of(best.line().step, unit);
    round_group<Levels>(group, best.line(), &fields.codes[g * kGroupWeights]);
  }
  return fields;
}

// weight = scale * group_scale * level - offset * group_min, where a group's scale and minimum are from 0 to 63.
template <typename Levels>
Fields<256> fit_group_scales_and_minimums(const Group& block) {
  constexpr size_t kGroupWeights = 32;
  constexpr float kReach = 63;
  std::array<float, 256 / kGroupWeights> steps{};
  std::array<float, 256 / kGroupWeights> minimums{};
  for (size_t g = 0; g < steps.size(); ++g) {
    const Group group = group_of(block, g, kGroupWeights);
    const auto [least, most] = std::ranges::minmax(group.weights);
    const Line line = search_line<Levels>(group, std::min(least, 0.0F), most);
    steps[g] = line.offset > 0 ? most / Levels::kMost : line.step;  // No group can start above zero.
    minimums[g] = std::max(-line.offset, 0.0F);
  }
  Fields<256> fields{.scale = unit_for(std::ranges::max(steps), kReach),
                     .offset = unit_for(std::ranges::max(minimums), kReach)};
  const float unit = half_to_float(fields.scale);
  const float min_unit = half_to_float(fields.offset);
  if (!std::isfinite(unit) || !std::isfinite(min_unit)) return fields;

  for (size_t g = 0; g < steps.size(); ++g) {
    const Group group = group_of(block, g, kGroupWeights);
    const Lanes trial_steps = unit * multiples_near(steps[g], unit, 0, 0, kReach);
    const Lanes offsets = -min_unit * multiples_near(minimums[g], min_unit, 0, 0, kReach);
    BestLine best;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const Lanes step = in_all_lanes(trial_steps[lane]);
      best.consider(errors_of<Levels>(group, step, offsets), step, offsets);
    }
    fields.group_scales[g] = multiple_of(best.line().step, unit);
    fields.group_mins[g] = multiple_of(best.line().offset, -min_unit);
    round_group<Levels>(group, best.line(), &fields.codes[g * kGroupWeights]);
  }
  return fields;
}

}  // namespace tovrin::fit
