#pragma once

#include "formats/checkpoint.h"
#include "hub/catalogue.h"

namespace tovrin {

// A stand-in for a model that is not downloaded, which can be planned but not loaded. Its tensors have the model's
// shapes and no data. Their formats are not the file's own, but add up to its size.
Checkpoint outline_checkpoint(const CatalogueEntry& entry);

}  // namespace tovrin
