// Qwen3.5 and Qwen3.6 (Qwen Team, 2026): gated delta nets, with Qwen3's attention in every fourth layer. There only
// part of a head turns, and a gate scales its output. The larger models have experts, one of which is shared.
#include "models/blocks.h"
#include "models/families.h"

namespace tovrin::models {

ValueId qwen35(GraphBuilder& g) {
  constexpr std::string_view kNorm = "post_attention_norm";  // despite its name, the feed-forward part's own
  const ModelSettings& s = g.settings();
  Residual x(g, g.embed("token_embd", s.width));
  for (size_t layer = 0; layer < s.layers; ++layer) {
    g.enter_layer(layer);
    x.add(s.has_delta_net(layer) ? delta_net(g, x, layer) : self_attention(g, x, layer, HeadNorms::kQueryAndKey));
    x.add(s.has_experts(layer) ? mixture_of_experts(g, x, kNorm) : feed_forward(g, x, Activation::kSilu, kNorm));
  }
  return output_head(g, x);
}

}  // namespace tovrin::models
