#pragma once

#include <cstddef>

#include "formats/checkpoint.h"

namespace tovrin {

// Throws if a tokenizer of this many tokens must belong to other weights. The checkpoint has an embedding.
void check_vocabulary_size(size_t tokens, const Checkpoint& checkpoint);

}  // namespace tovrin
