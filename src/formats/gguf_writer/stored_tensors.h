#pragma once

#include <vector>

#include "formats/checkpoint.h"

namespace tovrin {

// The checkpoint's tensors with the quirks that GGUF's reader absorbs: Llama's q and k have RoPE's pairs side by side,
// a gated attention's gates alternate with its queries, and stacks say how many experts they hold. Layers are in order.
std::vector<Tensor> tensors_as_gguf_stores_them(const Checkpoint& checkpoint);

}  // namespace tovrin
