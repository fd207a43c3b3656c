#pragma once

#include <filesystem>

#include "formats/text_source.h"

namespace tovrin {

// Reads tokenizer.json, and whichever of the settings and chat template files lie beside it.
TextSource read_folder_text(const std::filesystem::path& folder);

// The same for a tokenizer.json and a config.json under any names. The second may be missing.
TextSource read_text_files(const std::filesystem::path& tokenizer, const std::filesystem::path& config);

}  // namespace tovrin
