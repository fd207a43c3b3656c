// Llama (Touvron et al., 2023): pre-norm attention and SwiGLU. Qwen2 is the same, with biases on q, k and v.
#include "models/blocks.h"
#include "models/families.h"

namespace tovrin::models {

ValueId llama(GraphBuilder& g) {
  const ModelSettings& s = g.settings();
  Residual x(g, g.embed("token_embd", s.width));
  for (size_t layer = 0; layer < s.layers; ++layer) {
    g.enter_layer(layer);
    x.add(self_attention(g, x, layer, HeadNorms::kNone));
    x.add(feed_forward(g, x, Activation::kSilu));
  }
  return output_head(g, x);
}

}  // namespace tovrin::models
