#pragma once

#include "formats/huggingface/json_document.h"
#include "formats/model_settings.h"

namespace tovrin {

struct FolderConfig {
  ModelSettings settings;
  bool tied_head = false;
};

// What a config.json says, with transformers' defaults. Refuses what is not a supported language model.
// `assumed_type` stands in for a missing model_type.
FolderConfig read_folder_config(const JsonField& json, std::string_view assumed_type = "");

}  // namespace tovrin
