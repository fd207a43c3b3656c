// The parts that families have in common.
#pragma once

#include "graph/builder.h"

namespace tovrin::models {

enum class HeadNorms { kNone, kQueryAndKey };

// Grouped-query attention with RoPE, on the normed stream. Returns the branch to add to it. No later op needs the
// other rows after the last layer has stored its keys, so there it narrows the stream to those whose logits are wanted.
ValueId self_attention(GraphBuilder& g, Residual& x, size_t layer, HeadNorms head_norms);

// down(activation(gate x) * (up x)), on the normed stream. Returns the branch to add to it.
ValueId feed_forward(GraphBuilder& g, Residual& x, Activation activation);

// The last norm and the head, which is the embedding table unless the model has its own.
ValueId output_head(GraphBuilder& g, Residual& x);

}  // namespace tovrin::models
