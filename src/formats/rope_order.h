#pragma once

#include "formats/checkpoint.h"

namespace tovrin {

// Puts the rows of q and k in half-split order, from the order that GGUF gives the Llama family.
void order_rope_pairs(const ModelSettings& settings, TensorMap& tensors);

}  // namespace tovrin
