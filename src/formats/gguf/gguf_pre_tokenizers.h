#pragma once

#include <string_view>
#include <vector>

#include "text/tokenizer/spec.h"

namespace tovrin {

// A GGUF file holds only the name of its byte-level pre-tokenizer. This is what the name stands for.
struct GgufPreTokenizer {
  std::vector<std::string_view> patterns;  // each cuts the words of the one before at its matches
  bool nfc = false;
  bool ignore_merges = false;
  bool adds_bos = false;  // where the file does not say
};

// `name` is the value of tokenizer.ggml.pre. Throws if it is unknown.
GgufPreTokenizer find_gguf_pre_tokenizer(std::string_view name);

// Gives `spec` its normalizer and its steps.
void use_pre_tokenizer(const GgufPreTokenizer& pre_tokenizer, TokenizerSpec& spec);

}  // namespace tovrin
