// Characters as Python's str sees them, over UTF-8. Every byte that is no continuation byte starts a character, so
// damaged text splits the same way in both directions, and its bytes pass through.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "text/jinja/text.h"

namespace tovrin::jinja {

struct Character {
  char32_t code;  // U+FFFD where damaged
  size_t begin;
  size_t end;

  size_t size() const { return end - begin; }
};

Character character_at(std::string_view text, size_t begin);
Character character_before(std::string_view text, size_t end);
size_t count_characters(std::string_view text);
// The byte offset after `count` characters, or the text's size if it has fewer.
size_t skip_characters(std::string_view text, size_t count);

// The offset of the first byte that is not UTF-8, or npos.
size_t find_invalid_utf8(std::string_view text);
std::string encode_character(int64_t code);
// \xe9, \u20ac or \U0001f600
std::string escape_character(char32_t code);

bool is_space(char32_t code);
bool is_line_break(char32_t code);
bool is_printable(char32_t code);
bool is_letter(char32_t code);
bool is_decimal(char32_t code);
bool is_numeric(char32_t code);
bool is_lower(char32_t code);
bool is_upper(char32_t code);
bool is_cased(char32_t code);

size_t leading_space_bytes(std::string_view text);
size_t trailing_space_bytes(std::string_view text);

enum class LetterCase { kLower, kUpper, kTitle };

// Appends one character of `text` in the given case. The result may be several characters: "ß" becomes "SS".
void append_in_case(Text& out, TextView text, Character character, LetterCase letter_case);

}  // namespace tovrin::jinja
