#pragma once

#include <filesystem>
#include <string>

#include "base/progress.h"
#include "hub/documents.h"

namespace tovrin {

// The hash of the bytes at `path`, of the same kind as `file.hash`.
std::string hash_like(const RemoteFile& file, const std::filesystem::path& path, const Progress& progress);

}  // namespace tovrin
