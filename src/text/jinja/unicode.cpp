#include "text/jinja/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace tovrin::jinja {
namespace {

constexpr char32_t kReplacement = 0xfffd;

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

utf8proc_ssize_t decode(std::string_view bytes, utf8proc_int32_t& code) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()),
                          static_cast<utf8proc_ssize_t>(bytes.size()), &code);
}

bool in_categories(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category >= first && category <= last;
}

bool ends_word(std::string_view text, Character character) {
  return character.begin > 0 && is_cased(character_before(text, character.begin).code) &&
         (character.end == text.size() || !is_cased(character_at(text, character.end).code));
}

}  // namespace

Character character_at(std::string_view text, size_t begin) {
  size_t end = begin + 1;
  while (end < text.size() && is_continuation(text[end])) ++end;
  utf8proc_int32_t code = 0;
  const bool whole = decode(text.substr(begin, end - begin), code) == static_cast<utf8proc_ssize_t>(end - begin);
  return {whole ? static_cast<char32_t>(code) : kReplacement, begin, end};
}

Character character_before(std::string_view text, size_t end) {
  size_t begin = end - 1;
  while (begin > 0 && is_continuation(text[begin])) --begin;
  return character_at(text.substr(0, end), begin);
}

size_t count_characters(std::string_view text) {
  return text.empty() ? 0 : text.size() - std::count_if(text.begin() + 1, text.end(), is_continuation);
}

size_t skip_characters(std::string_view text, size_t count) {
  if (count == 0) return 0;
  for (size_t at = 1; at < text.size(); ++at) {
    if (!is_continuation(text[at]) && --count == 0) return at;
  }
  return text.size();
}

size_t find_invalid_utf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t size = decode(text.substr(at), code);
    if (size <= 0) return at;
    at += size;
  }
  return std::string_view::npos;
}

std::string encode_character(int64_t code) {
  if (code < 0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) fail("{:#x} is not a Unicode character", code);
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data())};
}

std::string escape_character(char32_t code) {
  const uint32_t number = code;
  if (number <= 0xff) return fmt::format("\\x{:02x}", number);
  return number <= 0xffff ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
}

bool is_space(char32_t code) {
  return code == '\t' || code == 0x1f || is_line_break(code) ||
         in_categories(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZS);
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1c && code <= 0x1e) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

bool is_printable(char32_t code) {
  return code == ' ' || in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}

bool is_letter(char32_t code) { return in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); }
bool is_decimal(char32_t code) { return in_categories(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_ND); }
bool is_numeric(char32_t code) { return in_categories(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO); }
bool is_lower(char32_t code) { return in_categories(code, UTF8PROC_CATEGORY_LL, UTF8PROC_CATEGORY_LL); }
bool is_upper(char32_t code) { return in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LU); }
bool is_cased(char32_t code) { return in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT); }

size_t leading_space_bytes(std::string_view text) {
  size_t at = 0;
  while (at < text.size() && is_space(character_at(text, at).code)) at = character_at(text, at).end;
  return at;
}

size_t trailing_space_bytes(std::string_view text) {
  size_t end = text.size();
  while (end > 0 && is_space(character_before(text, end).code)) end = character_before(text, end).begin;
  return text.size() - end;
}

void append_in_case(Text& out, TextView text, Character character, LetterCase letter_case) {
  const auto code = static_cast<utf8proc_int32_t>(character.code);
  const Origin origin = text.origin(character.begin);
  if (character.code == kReplacement) {
    out.append(text.substr(character.begin, character.size()));
  } else if (letter_case != LetterCase::kLower) {
    // utf8proc has only one-to-one mappings. The letters that become several are those whose case folding does.
    std::array<utf8proc_int32_t, 4> letters{};
    int unused = 0;
    utf8proc_ssize_t count = utf8proc_decompose_char(code, letters.data(), letters.size(), UTF8PROC_CASEFOLD, &unused);
    if (count <= 1 || is_upper(character.code)) {
      letters[0] = code;
      count = 1;
    }
    for (utf8proc_ssize_t i = 0; i < count; ++i) {
      if (letter_case == LetterCase::kUpper) letters.at(i) = utf8proc_toupper(letters.at(i));
      if (letter_case == LetterCase::kTitle && i == 0) letters[0] = utf8proc_totitle(letters[0]);
      out.append(encode_character(letters.at(i)), origin);
    }
  } else if (character.code == U'İ') {
    out.append("i\u0307", origin);
  } else if (character.code == U'Σ' && ends_word(text.bytes, character)) {
    out.append("ς", origin);
  } else {
    out.append(encode_character(utf8proc_tolower(code)), origin);
  }
}

}  // namespace tovrin::jinja
