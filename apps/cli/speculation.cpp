#include "cli/speculation.h"

#include "cli/values.h"

namespace tovrin::cli {

std::vector<Flag> speculation_flags(SpeculationFlags& flags) {
  return {
      {"--speculate", "MODE", "auto guesses tokens ahead where that is quicker; ngram only from the context; off never",
       [&flags](const std::string& value) {
         using enum Speculation::Mode;
         flags.mode = parse_choice(value, {"off", "ngram", "auto"});
         flags.wanted.mode = flags.mode == "off" ? kOff : flags.mode == "ngram" ? kNgram : kAuto;
       }},
      {"-md,--model-draft", "MODEL", "Guess with this smaller model of the same family", store(flags.draft_model)},
  };
}

void locate_draft_model(SpeculationFlags& flags, const Progress& progress) {
  if (flags.draft_model.empty()) return;
  if (flags.mode != "auto")
    throw UsageError(fmt::format("--speculate {} leaves --model-draft nothing to do", flags.mode));
  flags.wanted.draft_model = resolve_model(flags.draft_model, download_settings(), ModelParts::kAll, progress);
}

}  // namespace tovrin::cli
