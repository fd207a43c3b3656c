// Gemma 3 (Gemma Team, 2025): a norm before and after each branch and on each query and key head, GeGLU, and sliding
// windows with their own RoPE on most layers.
#include <cmath>

#include "models/blocks.h"
#include "models/families.h"

namespace tovrin::models {

ValueId gemma3(GraphBuilder& g) {
  const ModelSettings& s = g.settings();
  Residual x(g, g.embed("token_embd", s.width, std::sqrt(static_cast<float>(s.width))));
  for (size_t layer = 0; layer < s.layers; ++layer) {
    g.enter_layer(layer);
    x.add_normed(self_attention(g, x, layer, HeadNorms::kQueryAndKey), "post_attention_norm");
    x.add_normed(feed_forward(g, x, Activation::kGeluTanh), "post_ffw_norm");
  }
  return output_head(g, x);
}

}  // namespace tovrin::models
