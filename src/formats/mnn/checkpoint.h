#pragma once

#include <filesystem>

#include "formats/checkpoint.h"

namespace tovrin::mnn {

// `config` is an MNN model's config.json.
Checkpoint open_checkpoint(const std::filesystem::path& config);

}  // namespace tovrin::mnn
