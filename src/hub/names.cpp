#include "hub/names.h"

#include <algorithm>

namespace tovrin {
namespace {

constexpr size_t kMaxNameLength = 96;
constexpr size_t kMaxPathLength = 1024;
constexpr size_t kMaxQuotedLength = 200;

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

// "--" is forbidden because it stands for the slash in the cache.
bool is_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameLength && is_word_character(name.front()) &&
         is_word_character(name.back()) && name.find("--") == name.npos && name.find("..") == name.npos &&
         std::ranges::all_of(name, [](char c) { return is_word_character(c) || c == '-' || c == '.'; });
}

}  // namespace

std::optional<HubName> parse_hub_name(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view repository = text.substr(0, colon);
  const std::string_view quant = colon == text.npos ? "" : text.substr(colon + 1);
  const size_t slash = repository.find('/');
  if (slash == text.npos || !is_name(repository.substr(0, slash)) || !is_name(repository.substr(slash + 1))) return {};
  if (colon != text.npos && !is_safe_relative_path(quant)) return {};
  return HubName{std::string(repository), std::string(quant)};
}

bool is_safe_relative_path(std::string_view path) {
  const auto is_forbidden = [](unsigned char c) { return c < ' ' || c == 0x7f || c == '\\' || c == ':'; };
  if (path.size() > kMaxPathLength || std::ranges::any_of(path, is_forbidden)) return false;
  const std::string enclosed = "/" + std::string(path) + "/";
  return enclosed.find("//") == path.npos && enclosed.find("/./") == path.npos && enclosed.find("/../") == path.npos;
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

std::string printable(std::string_view text) {
  std::string result(text.substr(0, kMaxQuotedLength));
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return result;
}

}  // namespace tovrin
