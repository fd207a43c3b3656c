// The string operations that methods and filters share. All of them keep each byte's origin.
#pragma once

#include "text/jinja/unicode.h"
#include "text/jinja/value.h"

namespace tovrin::jinja {

enum class Side { kLeft, kRight, kBoth };

// `characters` is a string, or None for white space.
Value strip(const Value& string, const Value& characters, Side side, Budget& budget);
// A negative `count` replaces all.
Value replace(const Value& string, const Value& old_text, const Value& new_text, int64_t count, Budget& budget);
List split_lines(const Value& string, bool keep_ends, Budget& budget);
// Adds `fill`, one character, on the given side until the string is `width` characters long.
Value pad(const Value& string, int64_t width, const Value& fill, Side side, Budget& budget);

// Chooses a character's case. `previous` is kStartOfText for the first.
using CaseRule = LetterCase (*)(char32_t previous, char32_t current);
inline constexpr char32_t kStartOfText = 0x110000;

Value change_case(const Value& string, CaseRule rule, Budget& budget);

inline LetterCase all_lower(char32_t /*previous*/, char32_t /*current*/) { return LetterCase::kLower; }
inline LetterCase all_upper(char32_t /*previous*/, char32_t /*current*/) { return LetterCase::kUpper; }
inline LetterCase capital_first(char32_t previous, char32_t /*current*/) {
  return previous == kStartOfText ? LetterCase::kTitle : LetterCase::kLower;
}

}  // namespace tovrin::jinja
