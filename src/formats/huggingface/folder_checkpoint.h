#pragma once

#include <filesystem>

#include "formats/checkpoint.h"

namespace tovrin {

// `folder` holds config.json, and model.safetensors or the shards that model.safetensors.index.json lists.
Checkpoint open_folder_checkpoint(const std::filesystem::path& folder);

}  // namespace tovrin
