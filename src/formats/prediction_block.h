#pragma once

#include "formats/checkpoint.h"

namespace tovrin {

// The block that Qwen3.5 stores after its layers to guess the token after next (MTP), as a checkpoint of one layer with
// the model's embedding and head. `checkpoint.read_prediction_block` must be set. Throws Error if it is damaged.
Checkpoint prediction_block(const Checkpoint& checkpoint);

}  // namespace tovrin
