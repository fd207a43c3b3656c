// Loads a drafter beside a model that is loaded already: on the same device, in the memory that its plan leaves.
#pragma once

#include <memory>

#include "engine/drafter.h"
#include "engine/generation.h"
#include "formats/checkpoint.h"

namespace tovrin {

// `options` are the target's. Throws Error if the draft model does not fit.
std::shared_ptr<Drafter> load_draft_model(const Checkpoint& draft, const Model& target, const ModelOptions& options,
                                          const Progress& progress = {});

// Null if the checkpoint has none. So it is, with a note, if the block is damaged or would take over half of the memory
// that is left: nobody asked for it.
std::shared_ptr<Drafter> load_prediction_block(const Checkpoint& checkpoint, const Model& target,
                                               const ModelOptions& options, const Progress& progress = {});

struct Speculation {
  enum class Mode { kAuto, kNgram, kOff };

  Mode mode = Mode::kAuto;
  std::filesystem::path draft_model;  // for kAuto. Without one, the model's own prediction block
};

// Sets `speculate` and `drafter`. `options` are those that `model` was planned with.
void prepare_speculation(GenerationSettings& settings, const Speculation& wanted, const Checkpoint& checkpoint,
                         const Model& model, const Tokenizer& tokenizer, const ModelOptions& options,
                         const Progress& progress);

}  // namespace tovrin
