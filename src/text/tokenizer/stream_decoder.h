#pragma once

#include <string>

#include "base/token.h"

namespace tovrin {

class Tokenizer;

// Turns tokens into valid UTF-8 as they arrive. Control tokens are left out; markers such as <think> are shown.
class StreamDecoder {
 public:
  // At the start of a text, the space that SentencePiece put in front of it is dropped. `tokenizer` must outlive this.
  StreamDecoder(const Tokenizer& tokenizer, bool at_start_of_text);

  // The whole characters that `token` completes. Bytes that can be no part of a character become U+FFFD.
  std::string push(Token token);

  // Ends the text: U+FFFD if it stopped inside a character, and otherwise nothing.
  std::string flush();

 private:
  const Tokenizer* tokenizer_;
  bool drop_space_;
  std::string pending_;  // the start of a character
};

}  // namespace tovrin
