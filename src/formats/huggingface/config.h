#pragma once

#include "base/json.h"
#include "formats/model_settings.h"

namespace tovrin {

struct FolderConfig {
  ModelSettings settings;
  bool tied_head = false;
};

// What a config.json says, with transformers' defaults. Refuses what is not a supported language model.
FolderConfig read_folder_config(const Json& json);

}  // namespace tovrin
