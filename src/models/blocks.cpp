#include "models/blocks.h"

namespace tovrin::models {

ValueId self_attention(GraphBuilder& g, Residual& x, size_t layer, HeadNorms head_norms) {
  const ModelSettings& s = g.settings();
  const size_t q_width = s.heads * s.head_dim;
  const size_t kv_width = s.kv_heads * s.head_dim;
  const auto [q, k, v] =
      g.linear<3>(x.normed("attn_norm"), {{{"attn_q", q_width}, {"attn_k", kv_width}, {"attn_v", kv_width}}});

  const size_t window = s.windows.at(layer);
  GraphBuilder::AttentionSpec spec{.kv_heads = s.kv_heads,
                                   .head_dim = s.head_dim,
                                   .scale = s.attention_scale,
                                   .rope = window > 0 ? s.window_rope : s.rope,
                                   .window = window};
  if (head_norms == HeadNorms::kQueryAndKey) {
    spec.q_norm = g.norm("attn_q_norm", s.head_dim);
    spec.k_norm = g.norm("attn_k_norm", s.head_dim);
  }
  ValueId heads = g.attention(q, k, v, spec);

  if (layer + 1 == s.layers) {
    heads = g.select_rows(heads);
    x.select_rows();
  }
  return g.linear({heads}, {"attn_output", s.width});
}

ValueId feed_forward(GraphBuilder& g, Residual& x, Activation activation) {
  const ModelSettings& s = g.settings();
  const ValueId hidden = g.gated_linear(x.normed("ffn_norm"), "ffn_gate", {"ffn_up", s.feed_forward_width}, activation);
  return g.linear({hidden}, {"ffn_down", s.width});
}

ValueId output_head(GraphBuilder& g, Residual& x) {
  g.leave_layers();
  const ValueId logits =
      g.linear(x.normed("output_norm"), {g.has("output") ? "output" : "token_embd", g.vocabulary_size()});
  const float cap = g.settings().logit_softcap;
  return cap > 0 ? g.softcap(logits, cap) : logits;
}

}  // namespace tovrin::models
