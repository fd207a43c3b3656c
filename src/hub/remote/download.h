#pragma once

#include "hub/hub.h"
#include "hub/names.h"

namespace tovrin {

// Chooses the model's files in main, fetches those that the cache lacks or holds damaged, and only then makes them
// visible. `progress` must be callable. Builds without TOVRIN_DOWNLOADS leave this whole folder out.
CachedModel download_model(const HubName& name, const HubSettings& settings, ModelParts parts,
                           const Progress& progress);

}  // namespace tovrin
