#pragma once

#include <filesystem>
#include <vector>

#include "formats/checkpoint.h"

namespace tovrin {

// `folder` holds config.json, and model.safetensors or the shards that model.safetensors.index.json lists.
Checkpoint open_folder_checkpoint(const std::filesystem::path& folder);

// The safetensors files that it reads.
std::vector<std::filesystem::path> folder_weight_files(const std::filesystem::path& folder);

// Throws unless `file`, a config.json under any name, describes a supported model. Needs no other file.
void check_folder_config(const std::filesystem::path& file);

}  // namespace tovrin
