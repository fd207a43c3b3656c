#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "text/tokenizer/marked_text.h"
#include "text/tokenizer/prompt_text.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer/token_kind.h"

namespace tovrin {

// Finds added tokens in a text: the leftmost, and of those the longest that is allowed there.
class AddedTokenFinder {
 public:
  struct Match {
    Token token;
    ByteRange range;  // with any white space that the token takes
  };

  // Takes the added tokens that are looked for after normalizing, or else those that are looked for before.
  AddedTokenFinder(const TokenizerSpec& spec, std::span<const TokenKind> kinds, bool normalized);

  // Special tokens are found only if `parse_control`. A marker or control token is never found in a message's bytes.
  std::optional<Match> find(MarkedView input, size_t from, bool parse_control) const;

 private:
  struct Entry {
    std::string text;
    AddedToken token;
    bool allowed_in_content;
  };

  const Entry* longest_at(MarkedView input, size_t at, bool parse_control) const;

  std::vector<Entry> entries_;  // sorted by text
  std::bitset<256> first_bytes_;
};

}  // namespace tovrin
