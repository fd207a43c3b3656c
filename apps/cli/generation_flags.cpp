#include "cli/generation_flags.h"

#include "cli/text_input.h"
#include "cli/values.h"

namespace tovrin::cli {
namespace {

// The value is checked at once, and applied later, to the model's own settings.
template <typename Value, typename Parse>
auto change_sampler(SamplerChanges& changes, Value SamplerSettings::* member, Parse parse) {
  return [&changes, member, parse](const std::string& text) {
    const auto change = [member, value = parse(text)](SamplerSettings& settings) { settings.*member = value; };
    SamplerSettings trial;
    change(trial);
    validate(trial);
    changes.emplace_back(change);
  };
}

std::optional<uint64_t> parse_seed(std::string_view text) {
  if (text == "-1") return std::nullopt;
  return parse_count(text, 0, UINT64_MAX);
}

}  // namespace

std::vector<Flag> generation_flags(GenerationSettings& generation, std::optional<size_t>& max_tokens,
                                   SamplerChanges& changes) {
  using Settings = SamplerSettings;
  const auto add_stop = [&generation](const std::string& value) {
    generation.stop_strings.push_back(checked_utf8(value));
    StopStrings::validate(generation.stop_strings);
  };
  return {
      {"-n,--predict,--n-predict", "N", "The most tokens in a reply; by default, until the context is full",
       [&max_tokens](const std::string& value) { max_tokens = parse_limit(value); }},
      {"--temp,--temperature", "X", "0 always takes the likeliest token",
       change_sampler(changes, &Settings::temperature, parse_number)},
      {"--top-k", "N", "Keep the N likeliest tokens; 0 is off", change_sampler(changes, &Settings::top_k, parse_limit)},
      {"--top-p", "X", "Keep the likeliest tokens that add up to X; 1 is off",
       change_sampler(changes, &Settings::top_p, parse_number)},
      {"--min-p", "X", "Keep tokens at least X times as likely as the best; 0 is off",
       change_sampler(changes, &Settings::min_p, parse_number)},
      {"--typical,--typical-p", "X", "Keep the least unusual tokens that add up to X; 1 is off",
       change_sampler(changes, &Settings::typical_p, parse_number)},
      {"--tfs", "X", "Tail-free sampling; 1 is off", change_sampler(changes, &Settings::tail_free, parse_number)},
      {"--repeat-penalty", "X", "Above 1, discourages tokens that have occurred",
       change_sampler(changes, &Settings::repeat_penalty, parse_number)},
      {"--repeat-last-n", "N", "How far back that looks; by default, all the way",
       change_sampler(changes, &Settings::repeat_last_n, parse_limit)},
      {"--presence-penalty", "X", "Taken once from the logit of each token in the reply",
       change_sampler(changes, &Settings::presence_penalty, parse_number)},
      {"--frequency-penalty", "X", "Taken once for each time that it occurs there",
       change_sampler(changes, &Settings::frequency_penalty, parse_number)},
      {"-s,--seed", "N", "Makes replies repeatable", change_sampler(changes, &Settings::seed, parse_seed)},
      {"--stop", "TEXT", "End the reply before this text; may be repeated", add_stop},
      {"--allow-loops", "", "Let a reply go on that keeps repeating itself", store(generation.stop_loops, false)},
  };
}

}  // namespace tovrin::cli
