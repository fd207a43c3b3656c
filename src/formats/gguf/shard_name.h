#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

namespace tovrin {

// The name of one file of a split GGUF model: PREFIX-00002-of-00003.gguf
struct ShardName {
  std::string prefix;  // with the folder
  size_t number = 0;   // from 1
  size_t count = 0;
  std::string extension;

  static std::optional<ShardName> parse(const std::filesystem::path& path);
  std::filesystem::path sibling(size_t sibling_number) const;
};

}  // namespace tovrin
