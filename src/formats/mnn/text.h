#pragma once

#include <filesystem>

#include "formats/text_source.h"

namespace tovrin::mnn {

// The tokenizer, the template, and what `config`, an MNN model's config.json, says about replies.
TextSource read_text(const std::filesystem::path& config);

}  // namespace tovrin::mnn
