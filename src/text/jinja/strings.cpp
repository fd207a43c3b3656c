#include "text/jinja/strings.h"

#include <algorithm>

#include "text/jinja/access.h"

namespace tovrin::jinja {

Value strip(const Value& string, const Value& characters, Side side, Budget& budget) {
  const std::string_view text = string.bytes();
  if (!characters.is_none() && !characters.is_string()) characters.fail_expecting("a string of characters to strip");
  const auto strips = [&](Character character) {
    budget.spend();
    if (characters.is_none()) return is_space(character.code);
    return find(characters.bytes(), text.substr(character.begin, character.size()), 0, budget) !=
           std::string_view::npos;
  };
  size_t begin = 0;
  size_t end = text.size();
  while (side != Side::kRight && begin < end && strips(character_at(text, begin)))
    begin = character_at(text, begin).end;
  while (side != Side::kLeft && begin < end && strips(character_before(text, end))) {
    end = character_before(text, end).begin;
  }
  return string.substr(begin, end - begin);
}

Value replace(const Value& string, const Value& old_text, const Value& new_text, int64_t count, Budget& budget) {
  const TextView text = string.text();
  const std::string_view needle = old_text.bytes();
  const TextView replacement = new_text.text();
  Text out(budget);
  size_t copied = 0;
  for (size_t from = 0; count != 0; count -= count > 0 ? 1 : 0) {
    const size_t at = find(text.bytes, needle, from, budget);
    if (at == std::string_view::npos) break;
    out.append(text.substr(copied, at - copied));
    out.append(replacement);
    copied = at + needle.size();
    // The empty string is found before each character, and once at the end.
    from = !needle.empty() ? copied : at < text.size() ? character_at(text.bytes, at).end : at + 1;
  }
  out.append(text.substr(copied));
  return Value(std::move(out));
}

List split_lines(const Value& string, bool keep_ends, Budget& budget) {
  const std::string_view text = string.bytes();
  budget.spend(text.size() / 4);
  List lines(budget);
  size_t begin = 0;
  for (size_t at = 0; at < text.size();) {
    const Character character = character_at(text, at);
    at = text.substr(at).starts_with("\r\n") ? at + 2 : character.end;
    if (!is_line_break(character.code)) continue;
    lines.push(string.substr(begin, (keep_ends ? at : character.begin) - begin));
    begin = at;
  }
  if (begin < text.size()) lines.push(string.substr(begin));
  return lines;
}

Value pad(const Value& string, int64_t width, const Value& fill, Side side, Budget& budget) {
  if (length(fill, budget) != 1) fail("the fill must be one character");
  const auto size = static_cast<int64_t>(length(string, budget));
  const int64_t padding = std::max(width, size) - size;
  // Python puts the odd character on the left only when the width is odd.
  const int64_t before = side == Side::kLeft ? padding : side == Side::kRight ? 0 : padding / 2 + (padding & width & 1);
  Text out(budget);
  for (int64_t i = 0; i < before; ++i) out.append(fill.text());
  out.append(string.text());
  for (int64_t i = before; i < padding; ++i) out.append(fill.text());
  return Value(std::move(out)).with_markup(string.is_markup());
}

Value change_case(const Value& string, CaseRule rule, Budget& budget) {
  const TextView text = string.text();
  Text out(budget, text.size());
  for (Character previous{kStartOfText, 0, 0}; previous.end < text.size();) {
    const Character character = character_at(text.bytes, previous.end);
    append_in_case(out, text, character, rule(previous.code, character.code));
    previous = character;
  }
  return Value(std::move(out)).with_markup(string.is_markup());
}

}  // namespace tovrin::jinja
