#include "base/system_files.h"

#include <algorithm>
#include <charconv>
#include <fstream>

namespace tovrin {

std::string find_line(const std::filesystem::path& file, std::string_view key) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return "";
}

std::optional<uint64_t> leading_number(std::string_view text, int base) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number, base).ec != std::errc()) return std::nullopt;
  return number;
}

std::optional<uint64_t> read_number(const std::filesystem::path& file, std::string_view key) {
  return leading_number(find_line(file, key));
}

}  // namespace tovrin
