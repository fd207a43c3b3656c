#include "formats/text_source.h"

#include <algorithm>

#include "base/error.h"
#include "formats/reader_support.h"

namespace tovrin {

SamplerSettings read_sampler(const SamplerKeys& keys,
                             const std::function<std::optional<double>(std::string_view)>& find) {
  const auto number = [&](std::string_view key, double fallback, double lowest, double highest) {
    const double value = find(key).value_or(fallback);
    if (value >= lowest && value <= highest) return static_cast<float>(value);
    fail("{} is {:g}, but it must be from {} to {}", key, value, lowest, highest);
  };
  SamplerSettings sampler = kDefaultSampler;
  sampler.temperature = number(keys.temperature, sampler.temperature, 0, 100);
  // Both 0 and -1 are written for "off".
  sampler.top_k = static_cast<size_t>(std::max(0.0F, number(keys.top_k, sampler.top_k, -1, Vocabulary::kMaxTokens)));
  sampler.top_p = number(keys.top_p, sampler.top_p, 0, 1);
  sampler.min_p = number(keys.min_p, sampler.min_p, 0, 1);
  sampler.repeat_penalty = number(keys.repeat_penalty, sampler.repeat_penalty, 0.01, 100);
  return sampler;
}

void fail_unsupported_tokenizer(std::string_view key, std::string_view name) {
  fail("{} is {}, which Tovrin's tokenizer does not support. Choose another model", key, quote(name));
}

}  // namespace tovrin
