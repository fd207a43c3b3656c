#pragma once

#include "formats/gguf/gguf_file.h"
#include "formats/model_settings.h"

namespace tovrin {

// The settings that the metadata holds, with llama.cpp's defaults. Refuses what is not a supported language model.
ModelSettings read_gguf_settings(const GgufFile& gguf);

}  // namespace tovrin
