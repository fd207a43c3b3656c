#pragma once

#include "formats/checkpoint.h"
#include "graph/graph.h"

namespace tovrin {

// Records the decoder of the checkpoint's family. Reads no weights.
Graph record_graph(const Checkpoint& checkpoint);

}  // namespace tovrin
