// An image goes through a chat template as a mark in its message's text, so any template will do.
#pragma once

#include <string>

#include "engine/generation.h"
#include "text/tokenizer/prompt_text.h"

namespace tovrin {

// No client can guess it.
std::string mark_of(const Image& image);

// Has an image's tokens for each mark, framed as Gemma 3's processor does. Refuses a text that lacks one of `images`.
Prompt encode_prompt(const PromptText& text, const Tokenizer& tokenizer, const Images& images);

}  // namespace tovrin
