#pragma once

#include "formats/mnn/folder.h"
#include "formats/mnn/graph.h"

namespace tovrin::mnn {

// Throws if llm_config.json names a family, or a feature, that is not supported.
void check_family(const Folder& folder);

// An export states few settings. The others follow from its graph, or are those of the family's published models.
ModelSettings recover_settings(const Folder& folder, const StoredGraph& graph);

}  // namespace tovrin::mnn
