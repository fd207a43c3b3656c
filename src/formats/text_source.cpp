#include "formats/text_source.h"

#include <algorithm>

#include "base/error.h"
#include "formats/reader_support.h"

namespace tovrin {

SamplerSettings read_sampler(const SamplerKeys& keys,
                             const std::function<std::optional<double>(std::string_view)>& find) {
  const auto read = [&](std::string_view key, float& setting) {
    if (const std::optional<double> value = find(key)) setting = static_cast<float>(*value);
  };
  SamplerSettings sampler = kDefaultSampler;
  read(keys.temperature, sampler.temperature);
  read(keys.top_p, sampler.top_p);
  read(keys.min_p, sampler.min_p);
  read(keys.repeat_penalty, sampler.repeat_penalty);
  // Both 0 and -1 are written for "off".
  if (const std::optional<double> top_k = find(keys.top_k)) {
    sampler.top_k = *top_k >= 1 ? static_cast<size_t>(std::min<double>(*top_k, Vocabulary::kMaxTokens)) : 0;
  }
  return sampler;
}

std::vector<Merge> merges_that_make_tokens(const StringList& parts, const Vocabulary& vocabulary) {
  const std::vector<std::optional<Token>> joined = vocabulary.find_joined_pairs(parts);
  std::vector<Merge> merges;
  merges.reserve(joined.size());
  for (size_t rank = 0; rank < joined.size(); ++rank) {
    if (joined[rank]) merges.push_back({*joined[rank], static_cast<uint32_t>(parts[2 * rank].size())});
  }
  return merges;
}

void fail_unsupported_tokenizer(std::string_view key, std::string_view name) {
  fail("{} is {}, which Tovrin's tokenizer does not support. Choose another model", key, quote(name));
}

}  // namespace tovrin
