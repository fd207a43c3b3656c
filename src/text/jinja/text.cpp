#include "text/jinja/text.h"

#include <algorithm>

#include "text/jinja/unicode.h"

namespace tovrin::jinja {
namespace {

bool matches_at(std::string_view text, size_t at, std::string_view needle, Budget& budget) {
  size_t matched = 0;
  while (matched < needle.size() && text[at + matched] == needle[matched]) ++matched;
  budget.spend_on_bytes(matched);
  return matched == needle.size();
}

}  // namespace

Text::Text(Budget& budget, size_t capacity) : memory_(budget, sizeof(Text)) { make_room(capacity); }

void Text::make_room(size_t bytes) {
  budget().spend_on_bytes(bytes);
  if (bytes <= spare_bytes()) return;
  const size_t capacity = std::max(size() + bytes, 2 * capacity_);
  memory_.grow(2 * (capacity - capacity_));
  capacity_ = capacity;
  bytes_.reserve(capacity);
  origins_.reserve(capacity);
}

void Text::append(TextView text) {
  make_room(text.size());
  bytes_.append(text.bytes);
  origins_.append(text.origins, text.size());
}

void Text::append(std::string_view bytes, Origin origin) {
  make_room(bytes.size());
  bytes_.append(bytes);
  origins_.append(bytes.size(), static_cast<char>(origin));
}

void Text::append_spaces(size_t count) {
  make_room(count);
  bytes_.append(count, ' ');
  origins_.append(count, static_cast<char>(Origin::kTemplate));
}

size_t find(std::string_view text, std::string_view needle, size_t from, Budget& budget) {
  if (from > text.size() || needle.size() > text.size() - from) return std::string_view::npos;
  if (needle.empty()) return from;
  const std::string_view starts = text.substr(0, text.size() - needle.size() + 1);
  size_t at = starts.find(needle.front(), from);
  while (at != std::string_view::npos && !matches_at(text, at, needle, budget))
    at = starts.find(needle.front(), at + 1);
  budget.spend_on_bytes(std::min(at, text.size()) - from);
  return at;
}

size_t find_last(std::string_view text, std::string_view needle, Budget& budget) {
  if (needle.size() > text.size()) return std::string_view::npos;
  if (needle.empty()) return text.size();
  for (size_t at = text.size() - needle.size() + 1; at-- > 0;) {
    if (at % 32 == 0) budget.spend();
    if (text[at] == needle.front() && matches_at(text, at, needle, budget)) return at;
  }
  return std::string_view::npos;
}

std::string excerpt(std::string_view text, size_t limit_bytes) {
  if (text.size() <= limit_bytes) return std::string(text);
  return std::string(text.substr(0, character_before(text, limit_bytes + 1).begin)) + "...";
}

}  // namespace tovrin::jinja
