// Qwen3 (Yang et al., 2025): Llama with a norm on each query and key head. The largest models have experts.
#include "models/blocks.h"
#include "models/families.h"

namespace tovrin::models {

ValueId qwen3(GraphBuilder& g) {
  const ModelSettings& s = g.settings();
  Residual x(g, g.embed("token_embd", s.width));
  for (size_t layer = 0; layer < s.layers; ++layer) {
    g.enter_layer(layer);
    x.add(self_attention(g, x, layer, HeadNorms::kQueryAndKey));
    x.add(s.has_experts(layer) ? mixture_of_experts(g, x) : feed_forward(g, x, Activation::kSilu));
  }
  return output_head(g, x);
}

}  // namespace tovrin::models
