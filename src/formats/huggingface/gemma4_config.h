#pragma once

#include "formats/huggingface/json_document.h"
#include "formats/model_settings.h"

namespace tovrin {

// Amends settings that were read as Gemma 3's are, up to the windows.
void read_gemma4_config(const JsonField& config, ModelSettings& settings);

}  // namespace tovrin
