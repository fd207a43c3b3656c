#include "cli/speculation.h"

#include "cli/values.h"
#include "engine/drafter_loading.h"

namespace tovrin::cli {

std::vector<Flag> speculation_flags(SpeculationFlags& flags) {
  return {
      {"--speculate", "MODE", "auto guesses tokens ahead where that is quicker; ngram only from the context; off never",
       [&flags](const std::string& value) { flags.mode = parse_choice(value, {"off", "ngram", "auto"}); }},
      {"-md,--model-draft", "MODEL", "Guess with this smaller model of the same family", store(flags.draft_model)},
  };
}

void locate_draft_model(SpeculationFlags& flags, const Progress& progress) {
  if (flags.draft_model.empty()) return;
  if (flags.mode != "auto")
    throw UsageError(fmt::format("--speculate {} leaves --model-draft nothing to do", flags.mode));
  flags.draft_path = resolve_model(flags.draft_model, download_settings(), ModelParts::kAll, progress);
}

void prepare_speculation(GenerationSettings& settings, const SpeculationFlags& flags, const Checkpoint& checkpoint,
                         const Model& model, const Tokenizer& tokenizer, const ModelOptions& options,
                         const Progress& progress) {
  settings.speculate = flags.mode != "off";
  if (flags.mode != "auto") return;
  settings.drafter = flags.draft_path.empty() ? load_prediction_block(checkpoint, model, options, progress)
                                              : open_draft_model(flags.draft_path, model, tokenizer, options, progress);
}

}  // namespace tovrin::cli
