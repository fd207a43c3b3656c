#include "sampling/settings.h"

#include "base/error.h"

namespace tovrin {

void validate(const SamplerSettings& settings) {
  const auto require = [](std::string_view name, float value, float least, float most) {
    const bool in_range = value >= least && value <= most;  // false for NaN
    if (!in_range) fail("{} must be from {} to {}, not {}", name, least, most, value);
  };
  require("the temperature", settings.temperature, 0, 1000);
  require("top-p", settings.top_p, 0, 1);
  require("min-p", settings.min_p, 0, 1);
  require("typical-p", settings.typical_p, 0, 1);
  require("the tail-free share", settings.tail_free, 0, 1);
  require("the repeat penalty", settings.repeat_penalty, 0.001F, 1000);
  require("the presence penalty", settings.presence_penalty, -1000, 1000);
  require("the frequency penalty", settings.frequency_penalty, -1000, 1000);
}

}  // namespace tovrin
