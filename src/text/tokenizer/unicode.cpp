#include "text/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"

namespace tovrin {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

utf8proc_category_t category_of(char32_t code) { return utf8proc_category(static_cast<utf8proc_int32_t>(code)); }
int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc orders marks by swapping neighbours, which takes quadratic time on a long run of them.
void order_marks(std::vector<utf8proc_int32_t>& codes) {
  const auto is_starter = [](utf8proc_int32_t code) { return combining_class(code) == 0; };
  for (auto last = codes.begin(); last != codes.end();) {
    const auto first = std::find_if_not(last, codes.end(), is_starter);
    last = std::find_if(first, codes.end(), is_starter);
    std::ranges::stable_sort(first, last, {}, combining_class);
  }
}

}  // namespace

// The ranges are those of table 3-7 of the Unicode Standard. utf8proc does not tell unfinished from invalid.
Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {text.substr(0, 1), Character::State::Whole, lead};
  if (lead < 0xC2 || lead > 0xF4) return {text.substr(0, 1), Character::State::Invalid, kReplacement};

  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7FU >> length);
  for (size_t at = 1; at < length; ++at, lowest = 0x80, highest = 0xBF) {
    if (at == text.size()) return {text, Character::State::Unfinished, kReplacement};
    const auto byte = static_cast<uint8_t>(text[at]);
    if (byte < lowest || byte > highest) return {text.substr(0, at), Character::State::Invalid, kReplacement};
    code = code << 6 | (byte & 0x3FU);
  }
  return {text.substr(0, length), Character::State::Whole, code};
}

Character last_character(std::string_view text) {
  for (size_t length = 1; length <= std::min<size_t>(4, text.size()); ++length) {
    const Character character = first_character(text.substr(text.size() - length));
    if (character.whole() && character.bytes.size() == length) return character;
  }
  return {text.substr(text.size() - 1), Character::State::Invalid, kReplacement};
}

size_t valid_prefix_bytes(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    const Character character = first_character(text.substr(at));
    if (!character.whole()) break;
    at += character.bytes.size();
  }
  return at;
}

bool is_white_space(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

// Letters, marks, digits, letter-like numbers, connectors such as "_", and the two joiners.
bool is_word_character(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) || category == UTF8PROC_CATEGORY_PC ||
         code == 0x200C || code == 0x200D;
}

std::string to_unicode_form(std::string_view text, UnicodeForm form) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | (form.compatibility ? UTF8PROC_COMPAT : 0) |
                                                      (form.composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE));
  std::vector<utf8proc_int32_t> codes;
  while (!text.empty()) {
    const Character character = first_character(text);
    std::array<utf8proc_int32_t, 18> parts{};  // Unicode promises that no character decomposes into more
    const utf8proc_ssize_t count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(character.code), parts.data(),
                                                           std::ssize(parts), options, nullptr);
    TOVRIN_ASSERT(count > 0 && count <= std::ssize(parts));
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
    text.remove_prefix(character.bytes.size());
  }
  order_marks(codes);
  codes.push_back(0);  // room for the terminator that composing and encoding in place writes
  const utf8proc_ssize_t bytes = utf8proc_reencode(codes.data(), std::ssize(codes) - 1, options);
  TOVRIN_ASSERT(bytes >= 0);
  return {reinterpret_cast<const char*>(codes.data()), static_cast<size_t>(bytes)};
}

}  // namespace tovrin
