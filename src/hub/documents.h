// The JSON documents that describe a repository. Each parser throws Error on anything else.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "hub/model_files.h"

namespace tovrin {

inline constexpr uint64_t kMaxDocumentBytes = uint64_t{64} << 20;

struct RemoteFile {
  std::string path;
  uint64_t size_bytes = 0;
  std::string hash;  // SHA-256 of a large file, or else git's SHA-1. Empty if the hub masks it, as for a gated model.
};

// The commit in /api/models/ID/revision/REV.
std::string parse_commit(std::string_view json);

// The files on one page of /api/models/ID/tree/REV, less any whose path is not safe.
std::vector<RemoteFile> parse_tree_page(std::string_view json);

// The files that a model.safetensors.index.json names.
FileNames read_shard_names(const std::filesystem::path& index);

}  // namespace tovrin
