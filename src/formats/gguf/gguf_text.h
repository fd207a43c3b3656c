#pragma once

#include <filesystem>

#include "formats/text_source.h"

namespace tovrin {

// Reads the tokenizer.* and general.sampling.* keys. `path` is a GGUF file, or the first shard of a split one.
TextSource read_gguf_text(const std::filesystem::path& path);

}  // namespace tovrin
