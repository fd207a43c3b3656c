#pragma once

#include <filesystem>

#include "formats/checkpoint.h"

namespace tovrin {

// `path` is a whole GGUF file, or the first shard of a split one.
Checkpoint open_gguf_checkpoint(const std::filesystem::path& path);

}  // namespace tovrin
