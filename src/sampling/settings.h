#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace tovrin {

// Each default switches its stage off.
struct SamplerSettings {
  float temperature = 1;  // 0 is greedy
  size_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
  float repeat_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;
  std::optional<uint64_t> seed;
};

}  // namespace tovrin
