// The flags for speculation, and the drafter that they ask for.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/model_flags.h"
#include "engine/generation.h"

namespace tovrin::cli {

struct SpeculationFlags {
  std::string mode = "auto";
  std::string draft_model;
  std::filesystem::path draft_path;
};

std::vector<Flag> speculation_flags(SpeculationFlags& flags);

// Sets `draft_path` if there is a draft model, which may download it.
void locate_draft_model(SpeculationFlags& flags, const Progress& progress);

// Sets `speculate` and `drafter`. `options` are those that `model` was planned with.
void prepare_speculation(GenerationSettings& settings, const SpeculationFlags& flags, const Checkpoint& checkpoint,
                         const Model& model, const Tokenizer& tokenizer, const ModelOptions& options,
                         const Progress& progress);

}  // namespace tovrin::cli
