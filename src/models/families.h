// Each family records its decoder, and returns the logits.
#pragma once

#include "graph/builder.h"

namespace tovrin::models {

ValueId llama(GraphBuilder& g);
ValueId qwen3(GraphBuilder& g);
ValueId qwen35(GraphBuilder& g);
ValueId qwen35_prediction(GraphBuilder& g);
ValueId gemma3(GraphBuilder& g);
ValueId gemma3_vision(GraphBuilder& g);  // an encoder, which returns an image's rows
ValueId gemma4(GraphBuilder& g);

}  // namespace tovrin::models
