#pragma once

#include "formats/gguf/gguf_file.h"
#include "formats/model_settings.h"

namespace tovrin {

struct GgufSettings {
  ModelSettings model;
  size_t prediction_blocks = 0;  // stored after the layers, to guess tokens beyond the next
};

// The settings that the metadata holds, with llama.cpp's defaults. Refuses what is not a supported language model.
GgufSettings read_gguf_settings(const GgufFile& gguf);

// What holds where a file states none.
float default_attention_scale(const ModelSettings& settings);

}  // namespace tovrin
