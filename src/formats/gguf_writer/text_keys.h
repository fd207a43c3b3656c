#pragma once

#include "base/progress.h"
#include "formats/gguf_writer/gguf_keys.h"
#include "formats/text_source.h"

namespace tovrin {

// States the tokenizer, the chat templates and the sampler. llama.cpp wants a token for each of the embedding's `rows`,
// so the vocabulary is padded or cut to that.
void add_text_keys(const TextSource& text, size_t rows, GgufKeys& keys, const Notify& warn);

}  // namespace tovrin
