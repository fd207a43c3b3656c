// Qwen3.5 and Qwen3.6 (Qwen Team, 2026): gated delta nets, with Qwen3's attention in every fourth layer. There only
// part of a head turns, and a gate scales its output. The larger models have experts, one of which is shared.
#include "models/blocks.h"
#include "models/families.h"

namespace tovrin::models {
namespace {

ValueId qwen35_layers(GraphBuilder& g, Residual& x) {
  constexpr std::string_view kNorm = "post_attention_norm";  // despite its name, the feed-forward part's own
  const ModelSettings& s = g.settings();
  for (size_t layer = 0; layer < s.layers; ++layer) {
    g.enter_layer(layer);
    x.add(s.has_delta_net(layer) ? delta_net(g, x, layer) : self_attention(g, x, layer, HeadNorms::kQueryAndKey));
    x.add(s.has_experts(layer) ? mixture_of_experts(g, x, kNorm) : feed_forward(g, x, Activation::kSilu, kNorm));
  }
  return output_head(g, x);
}

}  // namespace

ValueId qwen35(GraphBuilder& g) {
  Residual x(g, g.embed("token_embd", g.settings().width));
  return qwen35_layers(g, x);
}

// One more layer predicts the token after next (DeepSeek-AI, 2024), from the next and the hidden row that chose it.
ValueId qwen35_prediction(GraphBuilder& g) {
  const size_t width = g.settings().width;
  const ValueId token = g.embed("token_embd", width);
  const ValueId hidden = g.input(width);
  g.enter_layer(0);
  Residual x(g, g.linear({.x = token, .norm = g.norm("nextn.enorm", width)}, {"nextn.e_proj", width}));
  x.add(g.linear({.x = hidden, .norm = g.norm("nextn.hnorm", width)}, {"nextn.h_proj", width}));
  return qwen35_layers(g, x);
}

}  // namespace tovrin::models
