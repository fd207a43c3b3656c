#include "cli/values.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "base/string_utils.h"

namespace tovrin::cli {
namespace {

constexpr size_t kMaxListLength = 4096;

// FIRST-LAST, FIRST-LAST+STEP or FIRST-LAST*FACTOR
void append_range(std::string_view range, uint64_t least, uint64_t most, std::vector<size_t>& counts) {
  const size_t dash = range.find('-');
  const size_t sign = std::min(range.find_first_of("+*", dash), range.size());
  const bool multiplies = range.substr(sign).starts_with('*');
  const uint64_t first = parse_count(range.substr(0, dash), least, most);
  const uint64_t last = parse_count(range.substr(dash + 1, sign - dash - 1), least, most);
  const uint64_t step = sign == range.size() ? 1 : parse_count(range.substr(sign + 1), multiplies ? 2 : 1, kMaxTokens);
  if (last < first || (multiplies && first == 0)) fail("the range '{}' never reaches its end", range);
  for (uint64_t count = first; count <= last; count = multiplies ? count * step : count + step) {
    if (counts.size() >= kMaxListLength) fail("the range '{}' has more than {} values", range, kMaxListLength);
    counts.push_back(count);
  }
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    pieces.push_back(trimmed(text.substr(begin, end - begin)));
    begin = end + 1;
  }
  return pieces;
}

uint64_t parse_count(std::string_view text, uint64_t least, uint64_t most) {
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < least || count > most) {
    fail("expected a whole number from {} to {}, found '{}'", least, most, text);
  }
  return count;
}

size_t parse_limit(std::string_view text) { return text == "-1" ? SIZE_MAX : parse_count(text, 0, kMaxTokens); }

float parse_number(const std::string& text) {
  char* end = nullptr;
  const float number = std::strtof(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(number)) fail("expected a number such as 0.8, found '{}'", text);
  return number;
}

std::string parse_choice(std::string_view text, const std::vector<std::string_view>& choices) {
  for (const std::string_view choice : choices) {
    if (equal_ignoring_case(choice, text)) return std::string(choice);
  }
  fail("expected {}, found '{}'", fmt::join(choices, " or "), text);
}

std::vector<size_t> parse_counts(std::string_view text, uint64_t least, uint64_t most) {
  std::vector<size_t> counts;
  for (const std::string_view item : split(text, ',')) {
    if (item.starts_with('-') || item.find('-') == std::string_view::npos) {
      counts.push_back(parse_count(item, least, most));
    } else {
      append_range(item, least, most, counts);
    }
  }
  return counts;
}

}  // namespace tovrin::cli
