// Unicode for text that may hold any bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "text/tokenizer/spec.h"

namespace tovrin {

struct Character {
  enum class State : uint8_t {
    Whole,
    Invalid,     // the bytes that one U+FFFD stands for: Unicode's "maximal subpart"
    Unfinished,  // the text ends, and more bytes could complete it
  };

  std::string_view bytes;  // never empty
  State state = State::Whole;
  char32_t code = 0;  // U+FFFD unless whole

  bool whole() const { return state == State::Whole; }
};

// `text` is not empty.
Character first_character(std::string_view text);
Character last_character(std::string_view text);

// How many of the leading bytes are valid UTF-8.
size_t valid_prefix_bytes(std::string_view text);

bool is_white_space(char32_t code);
bool is_word_character(char32_t code);

// `text` is valid UTF-8.
std::string to_unicode_form(std::string_view text, UnicodeForm form);

}  // namespace tovrin
