#include "formats/gguf/shard_name.h"

#include <fmt/format.h>

#include <charconv>
#include <string_view>

namespace tovrin {

std::optional<ShardName> ShardName::parse(const std::filesystem::path& path) {
  constexpr std::string_view kSuffix = "-00002-of-00003.gguf";
  const std::string text = path.string();
  if (text.size() < kSuffix.size()) return std::nullopt;

  const size_t start = text.size() - kSuffix.size();
  ShardName name{.prefix = text.substr(0, start), .extension = path.extension().string()};
  const char* suffix = text.data() + start;
  std::from_chars(suffix + 1, suffix + 6, name.number);
  std::from_chars(suffix + 10, suffix + 15, name.count);
  if (name.number == 0 || name.number > name.count || name.sibling(name.number) != path) return std::nullopt;
  return name;
}

std::filesystem::path ShardName::sibling(size_t sibling_number) const {
  return fmt::format("{}-{:05}-of-{:05}{}", prefix, sibling_number, count, extension);
}

}  // namespace tovrin
