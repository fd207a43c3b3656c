#pragma once

#include <filesystem>

#include "formats/text_source.h"

namespace tovrin {

// Reads tokenizer.json, and whichever of the settings and chat template files lie beside it.
TextSource read_folder_text(const std::filesystem::path& folder);

}  // namespace tovrin
