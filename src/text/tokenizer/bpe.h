#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer/token_kind.h"

namespace tovrin {

// The token of each byte, such as <0x0A>, where the vocabulary has one.
using ByteTokens = std::array<std::optional<Token>, 256>;

// Byte-pair encoding, by a list of merges or by SentencePiece's scores, in O(n log n) for a word of n characters.
// Merges only ever make Text tokens.
class Bpe {
 public:
  // `vocabulary`, `kinds` and `byte_tokens` must outlive this.
  Bpe(BpeSpec spec, const Vocabulary& vocabulary, std::span<const TokenKind> kinds, const ByteTokens& byte_tokens);

  void encode(const Words& words, std::vector<Token>& out) const;

 private:
  class Word;

  std::optional<Token> find_text(std::string_view spelling) const;

  // Of making `joined` from its first `left_bytes` bytes and the rest. The highest merges first.
  float score(Token joined, size_t left_bytes) const;

  BpeSpec spec_;  // its merges are in `merge_scores_` instead
  const Vocabulary& vocabulary_;
  std::span<const TokenKind> kinds_;
  const ByteTokens& byte_tokens_;
  // One for each byte of the vocabulary's spellings: the score of the merge that meets just before that byte. So a
  // merge costs one look-up to load, and no table of pairs is needed.
  std::vector<float> merge_scores_;
};

}  // namespace tovrin
