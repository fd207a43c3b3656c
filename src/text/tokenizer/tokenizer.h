#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/token.h"
#include "text/tokenizer/prompt_text.h"

namespace tovrin {

struct TokenizerSpec;

// Immutable, and safe to share between threads.
class Tokenizer {
 public:
  struct Options {
    bool add_bos = true;         // start with BOS, if this model wants one and the text does not start with it
    bool parse_control = false;  // read "<|im_end|>" and its like as control tokens
  };

  explicit Tokenizer(TokenizerSpec spec);
  ~Tokenizer();

  std::vector<Token> encode(std::string_view text, Options options) const;

  // Reads control tokens, and markers such as <think>, outside the prompt's content only. Otherwise the ids are those
  // of the same text as one string. Adds BOS if this model wants one and the template wrote none.
  std::vector<Token> encode(const PromptText& prompt) const;

  // The bytes that a token stands for, which may end inside a character. Empty for an id outside the vocabulary.
  std::string_view piece(Token token) const;
  // A token that is left out of a reply's text. Markers such as <think> and <tool_call> are not.
  bool is_control(Token token) const;
  std::optional<Token> find(std::string_view piece) const;
  size_t size() const;

  // Whether encoding puts a space in front of a text, as SentencePiece does.
  bool adds_leading_space() const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace tovrin
