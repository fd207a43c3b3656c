// Gemma 3's image encoder: SigLIP's vision transformer (Zhai et al., 2023), whose patches are then averaged in squares
// and projected to the width of the language model. A row's input is a patch's pixels, and its token is its place.
#include "models/families.h"

namespace tovrin::models {

ValueId gemma3_vision(GraphBuilder& g) {
  const ModelSettings& s = g.settings();
  const GraphBuilder::AttentionSpec heads{
      .kv_heads = s.heads, .head_dim = s.head_dim, .scale = s.attention_scale, .rope = s.rope};
  Residual x(g, g.embed("position_embd", s.width));
  x.add(g.linear({g.input(s.vision.patch_values())}, {"patch_embd", s.width}));
  for (size_t layer = 0; layer < s.layers; ++layer) {
    g.enter_layer(layer);
    const auto [q, k, v] =
        g.linear<3>({x.layer_normed("ln1")}, {{{"attn_q", s.width}, {"attn_k", s.width}, {"attn_v", s.width}}});
    x.add(g.linear({g.encoder_attention(q, k, v, heads)}, {"attn_out", s.width}));
    const ValueId hidden = g.linear({x.layer_normed("ln2")}, {"ffn_up", s.feed_forward_width});
    x.add(g.linear({g.activate(hidden, Activation::kGeluTanh)}, {"ffn_down", s.width}));
  }
  g.leave_layers();
  const ValueId pooled = g.pool(x.layer_normed("post_ln"));
  return g.linear({.x = pooled, .norm = g.norm("mm.soft_emb_norm", s.width)},
                  {"mm.input_projection", s.vision.output_width});
}

}  // namespace tovrin::models
