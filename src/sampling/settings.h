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
  float repeat_penalty = 1;         // for tokens of the prompt and the reply, as in transformers
  size_t repeat_last_n = SIZE_MAX;  // how far back `repeat_penalty` looks
  float presence_penalty = 0;       // these two count the reply's tokens only, as in OpenAI's API
  float frequency_penalty = 0;
  std::optional<uint64_t> seed;
  float typical_p = 1;  // keeps this much of the tokens whose surprise is nearest the expected one
  float tail_free = 1;  // keeps the ranks that hold this much of the probabilities' curvature
};

// Throws Error, naming the setting and its range, if a value is outside it.
void validate(const SamplerSettings& settings);

}  // namespace tovrin
