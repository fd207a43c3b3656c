// A .mllm file holds a Hugging Face checkpoint's tensors and nothing else. The rest is in Hugging Face's files, under
// any names.
#pragma once

#include <filesystem>

#include "formats/checkpoint.h"
#include "formats/text_source.h"

namespace tovrin::mllm {

Checkpoint open_checkpoint(const std::filesystem::path& path, const SideFiles& named);
TextSource read_text(const std::filesystem::path& path, const SideFiles& named);

}  // namespace tovrin::mllm
