#pragma once

#include <filesystem>
#include <span>

#include "formats/huggingface/json_document.h"
#include "text/tokenizer/spec.h"

namespace tovrin {

// Reads a tokenizer.json, and refuses by name any part that is not implemented. Errors name the file.
TokenizerSpec read_tokenizer_json(const std::filesystem::path& path);

// Adds those of `entries` that `spec` does not have as added tokens yet. As in `tokenizers`, one that the vocabulary
// spells keeps that id, and the others get the next ids.
void read_added_tokens(std::span<const JsonField> entries, TokenizerSpec& spec);

}  // namespace tovrin
