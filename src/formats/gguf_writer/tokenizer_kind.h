#pragma once

#include <optional>
#include <string_view>

#include "base/progress.h"
#include "text/tokenizer/spec.h"

namespace tovrin {

// GGUF does not list a tokenizer's steps. It has a name for some byte-level ones, and one switch for SentencePiece.
struct GgufTokenizerKind {
  std::string_view pre_tokenizer;  // empty for SentencePiece
  bool space_prefix = false;

  bool is_byte_level() const { return !pre_tokenizer.empty(); }
};

// A vocabulary of whole characters and single bytes, as an MNN export may have, in GPT-2's alphabet, with a warning.
// Nothing for any other kind.
std::optional<TokenizerSpec> respelled_as_byte_level(const TokenizerSpec& spec, const Notify& warn);

// Throws if GGUF has nothing like the tokenizer, and warns if the nearest gives other ids for some texts.
GgufTokenizerKind gguf_tokenizer_kind(const TokenizerSpec& spec, const Notify& warn);

}  // namespace tovrin
