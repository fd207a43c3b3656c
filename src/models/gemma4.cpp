// Gemma 4 (Gemma Team, 2026): Gemma 3 with a norm on each value head, wider heads where there is no window, and a
// learned scale after each layer. The small models give each layer an embedding of its own, and their later layers
// borrow the keys and values of earlier ones. One model has experts beside its feed-forward parts.
#include <cmath>
#include <numbers>

#include "models/blocks.h"
#include "models/families.h"

namespace tovrin::models {
namespace {

float root_of(size_t count) { return std::sqrt(static_cast<float>(count)); }

// A layer's own embedding of a token is (norm(P e / sqrt(width)) + T[token] sqrt(its width)) / sqrt(2), where e is the
// model's. P and T hold all layers side by side.
class PerLayerEmbeddings {
 public:
  PerLayerEmbeddings(GraphBuilder& g, ValueId embedding)
      : width_(g.settings().per_layer_width),
        first_narrow_(g.settings().storing_layers() - 1),
        norm_(g.norm("per_layer_proj_norm", width_)) {
    norm_.epsilon *= static_cast<float>(g.settings().width);  // which is all that dividing P e does to its norm
    if (first_narrow_ > 0) early_ = read(g, embedding, 0, first_narrow_, RowSet::kAll);
    late_ = read(g, g.select_rows(embedding), first_narrow_, g.settings().layers, RowSet::kOutputs);
  }

  // proj(gelu(inp_gate x) * embedding)
  ValueId branch(GraphBuilder& g, Residual& x, size_t layer) const {
    const Layers& layers = layer < first_narrow_ ? early_ : late_;
    const size_t column = (layer - layers.first) * width_;
    const ValueId gated = g.mix({.terms = {{{layers.projected, column, norm_}, {layers.looked_up, column}}},
                                 .scale = 1 / std::numbers::sqrt2_v<float>,
                                 .gate = g.linear(x.read(), {"inp_gate", width_}),
                                 .activation = Activation::kGeluTanh},
                                width_);
    return g.linear({gated}, {"proj", g.settings().width});
  }

 private:
  struct Layers {
    size_t first = 0;
    ValueId projected = 0;
    ValueId looked_up = 0;
  };

  Layers read(GraphBuilder& g, ValueId embedding, size_t first, size_t end, RowSet rows) const {
    const GraphBuilder::Range range{first * width_, (end - first) * width_, g.settings().layers * width_};
    return {first, g.linear_rows({embedding}, "per_layer_model_proj", range),
            g.look_up("per_layer_token_embd", range, root_of(width_), rows)};
  }

  size_t width_;
  size_t first_narrow_;  // from this layer's attention on, the stream has only the output rows
  Norm norm_;
  Layers early_;
  Layers late_;
};

// norm(feed_forward(x)) + norm(experts(x))
ValueId feed_forward_and_experts(GraphBuilder& g, Residual& x) {
  const ModelSettings& s = g.settings();
  const ValueId dense = feed_forward(g, x, Activation::kGeluTanh);
  const Norm router_norm{g.vector("ffn_gate_inp", "scale", s.width, 1 / root_of(s.width)), s.norm_epsilon};
  const ValueId scores = g.linear(x.read(router_norm), {"ffn_gate_inp", s.experts.count});
  const ValueId choices = g.route(scores, g.vector("ffn_down_exps", "scale", s.experts.count));
  const ValueId sparse = g.experts(x.normed("pre_ffw_norm_2"), choices,
                                   {"ffn_gate_exps", "ffn_up_exps", "ffn_down_exps", Activation::kGeluTanh});
  return g.mix({{{{dense, 0, g.norm("post_ffw_norm_1", s.width)}, {sparse, 0, g.norm("post_ffw_norm_2", s.width)}}}},
               s.width);
}

}  // namespace

ValueId gemma4(GraphBuilder& g) {
  const ModelSettings& s = g.settings();
  const ValueId embedding = g.embed("token_embd", s.width, root_of(s.width));
  std::optional<PerLayerEmbeddings> per_layer;
  if (s.per_layer_width > 0) per_layer.emplace(g, embedding);

  Residual x(g, embedding);
  for (size_t layer = 0; layer < s.layers; ++layer) {
    g.enter_layer(layer);
    x.add_normed(
        layer < s.storing_layers() ? self_attention(g, x, layer, HeadNorms::kAll) : borrowed_attention(g, x, layer),
        "post_attention_norm");
    x.add_normed(s.has_experts(layer) ? feed_forward_and_experts(g, x) : feed_forward(g, x, Activation::kGeluTanh),
                 "post_ffw_norm");
    if (per_layer) x.add_normed(per_layer->branch(g, x, layer), "post_norm");
    x.scale(g.scalar("layer_output_scale", 1));
  }
  return output_head(g, x);
}

}  // namespace tovrin::models
