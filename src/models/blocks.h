// The parts that families have in common. Each reads the stream through a norm, and returns the branch to add to it.
#pragma once

#include <string_view>

#include "graph/builder.h"

namespace tovrin::models {

enum class HeadNorms { kNone, kQueryAndKey, kAll };

// The mixers, which carry information between tokens. No later op needs the other rows once the last state has been
// updated, so there they narrow the stream to the rows whose logits are wanted.

// Grouped-query attention with RoPE.
ValueId self_attention(GraphBuilder& g, Residual& x, size_t layer, HeadNorms head_norms);

// The same with only a normed query of its own, over the keys and values of the latest layer of its kind.
ValueId borrowed_attention(GraphBuilder& g, Residual& x, size_t layer);

// A gated delta net (Yang et al., 2025): a short convolution, then a memory that decays and corrects itself.
ValueId delta_net(GraphBuilder& g, Residual& x, size_t layer);

// down(activation(gate x) * (up x))
ValueId feed_forward(GraphBuilder& g, Residual& x, Activation activation, std::string_view norm = "ffn_norm");

// A router picks a few SwiGLU experts for each token. A shared expert, if there is one, joins through a gate of its
// own.
ValueId mixture_of_experts(GraphBuilder& g, Residual& x, std::string_view norm = "ffn_norm");

// The last norm and the head, which is the embedding table unless the model has its own. Returns the logits.
ValueId output_head(GraphBuilder& g, Residual& x);

}  // namespace tovrin::models
