#pragma once

#include "formats/huggingface/json_document.h"
#include "formats/model_settings.h"

namespace tovrin {

// Fills in both RoPEs from the text model's part of config.json. Needs the architecture, head size and context.
void read_ropes(const JsonField& config, ModelSettings& settings);

}  // namespace tovrin
