#include "models/blocks.h"

namespace tovrin::models {
namespace {

struct AttentionInputs {
  ValueId q, k, v;
  std::optional<ValueId> gate;
};

AttentionInputs project_attention(GraphBuilder& g, const Operand& input) {
  const ModelSettings& s = g.settings();
  const KeyHeads heads = s.key_heads(g.layer());
  const GraphBuilder::Output query{"attn_q", s.heads * heads.dim};
  const GraphBuilder::Output key{"attn_k", heads.count * heads.dim};
  const GraphBuilder::Output value{"attn_v", key.width};
  if (s.keys_are_values && s.windows.at(g.layer()) == 0) {
    const auto [q, k] = g.linear<2>(input, {query, key});
    return {q, k, k};
  }
  if (!s.gated_attention) {
    const auto [q, k, v] = g.linear<3>(input, {query, key, value});
    return {q, k, v};
  }
  const auto [q, k, v, gate] = g.linear<4>(input, {query, key, value, {"attn_q_gate", query.width}});
  return {q, k, v, gate};
}

// From a mixer's heads back to the width of the stream.
ValueId project_heads(GraphBuilder& g, Residual& x, size_t layer, ValueId heads, std::string_view matrix) {
  const ModelSettings& s = g.settings();
  if (layer + 1 == s.storing_layers()) {
    heads = g.select_rows(heads);
    x.select_rows();
  }
  return g.linear({heads}, {matrix, s.width});
}

GraphBuilder::AttentionSpec attention_spec(const ModelSettings& s, size_t layer) {
  const size_t window = s.windows.at(layer);
  return {.kv_heads = s.key_heads(layer).count,
          .head_dim = s.key_heads(layer).dim,
          .scale = s.attention_scale,
          .rope = window > 0 ? s.window_rope : s.rope,
          .window = window};
}

}  // namespace

ValueId self_attention(GraphBuilder& g, Residual& x, size_t layer, HeadNorms head_norms) {
  const auto [q, k, v, gate] = project_attention(g, x.normed("attn_norm"));
  GraphBuilder::AttentionSpec spec = attention_spec(g.settings(), layer);
  spec.gate = gate;
  if (head_norms != HeadNorms::kNone) {
    spec.q_norm = g.norm("attn_q_norm", spec.head_dim);
    spec.k_norm = g.norm("attn_k_norm", spec.head_dim);
    spec.norms_values = head_norms == HeadNorms::kAll;
  }
  return project_heads(g, x, layer, g.attention(q, k, v, spec), "attn_output");
}

ValueId borrowed_attention(GraphBuilder& g, Residual& x, size_t layer) {
  GraphBuilder::AttentionSpec spec = attention_spec(g.settings(), layer);
  const ValueId q = g.linear(x.normed("attn_norm"), {"attn_q", g.settings().heads * spec.head_dim});
  spec.q_norm = g.norm("attn_q_norm", spec.head_dim);
  return project_heads(g, x, layer, g.borrowed_attention(q, spec), "attn_output");
}

ValueId delta_net(GraphBuilder& g, Residual& x, size_t layer) {
  const DeltaNetSettings& net = g.settings().delta_net;
  const auto [qkv, z, alpha, beta] =
      g.linear<4>(x.normed("attn_norm"), {{{"attn_qkv", net.channels()},
                                           {"attn_gate", net.value_heads * net.value_dim},
                                           {"ssm_alpha", net.value_heads},
                                           {"ssm_beta", net.value_heads}}});
  const ValueId heads = g.delta_net(
      qkv, z, alpha, beta, {.convolution = "ssm_conv1d", .decay = "ssm_a", .alpha_bias = "ssm_dt", .norm = "ssm_norm"});
  return project_heads(g, x, layer, heads, "ssm_out");
}

ValueId feed_forward(GraphBuilder& g, Residual& x, Activation activation, std::string_view norm) {
  const ModelSettings& s = g.settings();
  const ValueId hidden = g.gated_linear(x.normed(norm), "ffn_gate", {"ffn_up", s.dense_width(g.layer())}, activation);
  return g.linear({hidden}, {"ffn_down", s.width});
}

ValueId mixture_of_experts(GraphBuilder& g, Residual& x, std::string_view norm) {
  const ModelSettings& s = g.settings();
  const GraphBuilder::Output router{"ffn_gate_inp", s.experts.count};
  GraphBuilder::ExpertsSpec spec{.gate = "ffn_gate_exps", .up = "ffn_up_exps", .down = "ffn_down_exps"};
  if (s.experts.shared_width == 0) {
    const ValueId choices = g.route(g.linear(x.normed(norm), router));
    return g.experts(x.normed(norm), choices, spec);
  }

  const auto [scores, shared_gate] = g.linear<2>(x.normed(norm), {router, {"ffn_gate_inp_shexp", 1}});
  const ValueId choices = g.route(scores);
  const ValueId hidden =
      g.gated_linear(x.normed(norm), "ffn_gate_shexp", {"ffn_up_shexp", s.experts.shared_width}, spec.activation);
  spec.shared = {.value = g.linear({hidden}, {"ffn_down_shexp", s.width}), .gate = shared_gate};
  return g.experts(x.normed(norm), choices, spec);
}

ValueId output_head(GraphBuilder& g, Residual& x) {
  g.leave_layers();
  const ValueId logits = g.head(x.normed("output_norm"), g.has("output") ? "output" : "token_embd");
  const float cap = g.settings().logit_softcap;
  return cap > 0 ? g.softcap(logits, cap) : logits;
}

}  // namespace tovrin::models
