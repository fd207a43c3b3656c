#pragma once

#include <span>

#include "text/tokenizer/marked_text.h"
#include "text/tokenizer/spec.h"

namespace tovrin {

// Whatever is made from a message's bytes counts as the message's. Bytes that are not UTF-8 stay as they are.
MarkedText normalize(std::span<const NormalizerStep> steps, MarkedView input);

}  // namespace tovrin
