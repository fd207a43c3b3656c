// Loads a drafter beside a model that is loaded already: on the same device, in the memory that its plan leaves.
#pragma once

#include <memory>

#include "engine/drafter.h"
#include "formats/checkpoint.h"

namespace tovrin {

// `options` are the target's. Throws Error if the draft model does not fit.
std::shared_ptr<Drafter> load_draft_model(const Checkpoint& draft, const Model& target, const ModelOptions& options,
                                          const Progress& progress = {});

// Null if the checkpoint has none. So it is, with a note, if the block is damaged or would take over half of the memory
// that is left: nobody asked for it.
std::shared_ptr<Drafter> load_prediction_block(const Checkpoint& checkpoint, const Model& target,
                                               const ModelOptions& options, const Progress& progress = {});

// The same as load_draft_model() from its files, once their tokenizer has passed the check below.
std::shared_ptr<Drafter> open_draft_model(const std::filesystem::path& path, const Model& target,
                                          const Tokenizer& target_tokenizer, const ModelOptions& options,
                                          const Progress& progress = {});

// Throws Error unless nearly all the tokens that both have are the same.
void check_draft_tokenizer(const Tokenizer& draft, const Tokenizer& target);

}  // namespace tovrin
