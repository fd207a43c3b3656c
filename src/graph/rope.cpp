#include "graph/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace tovrin {
namespace {

// YaRN (Peng et al., 2023) slows the pairs that turn less than `beta_slow` times over the original context, keeps those
// that turn more than `beta_fast` times, and blends between.
double yarn_multiplier(const RopeSettings& rope, size_t pair) {
  const RopeSettings::Yarn& yarn = rope.yarn;
  if (yarn.factor == 1) return 1;
  const auto width = static_cast<double>(rope.width);
  const auto pair_that_turns = [&](double times) {
    const double wavelength = static_cast<double>(yarn.original_context) / times;
    return width * std::log(wavelength / (2 * std::numbers::pi)) / (2 * std::log(double{rope.base}));
  };
  double first = pair_that_turns(yarn.beta_fast);
  double last = pair_that_turns(yarn.beta_slow);
  first = std::max(yarn.truncate ? std::floor(first) : first, 0.0);
  last = std::min(yarn.truncate ? std::ceil(last) : last, width - 1);
  const double slowed = std::clamp((static_cast<double>(pair) - first) / std::max(last - first, 0.001), 0.0, 1.0);
  return 1 - slowed + slowed / yarn.factor;
}

}  // namespace

Rope make_rope(const RopeSettings& settings) {
  const size_t pairs = settings.width / 2;
  TOVRIN_ASSERT(settings.divisors.empty() || settings.divisors.size() == pairs);
  Rope rope{.magnitude = settings.magnitude};
  for (size_t pair = 0; pair < pairs; ++pair) {
    double frequency = std::pow(double{settings.base}, -static_cast<double>(pair) / static_cast<double>(pairs));
    if (!settings.divisors.empty()) frequency /= settings.divisors[pair];
    rope.frequencies.push_back(static_cast<float>(frequency * yarn_multiplier(settings, pair)));
  }
  return rope;
}

void rope_turns(const Rope& rope, size_t position, float* cosines_then_sines) {
  const size_t pairs = rope.frequencies.size();
  for (size_t pair = 0; pair < pairs; ++pair) {
    const float angle = static_cast<float>(position) * rope.frequencies[pair];
    cosines_then_sines[pair] = std::cos(angle) * rope.magnitude;
    cosines_then_sines[pairs + pair] = std::sin(angle) * rope.magnitude;
  }
}

}  // namespace tovrin
