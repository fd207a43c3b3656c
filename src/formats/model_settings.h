#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace tovrin {

// Rotary position embedding. Element i pairs with element i + width / 2, whatever the file's own order was.
struct RopeSettings {
  struct Yarn {
    float factor = 1;  // 1 is off
    size_t original_context = 0;
    float beta_fast = 32;
    float beta_slow = 1;
    bool truncate = true;
  };

  size_t width = 0;  // the leading elements of a head that turn; even
  float base = 10000;
  std::vector<float> divisors;  // of each pair's frequency, or empty. Linear and Llama 3 scaling both end up here
  Yarn yarn;
  float magnitude = 1;  // multiplies the cosines and sines: YaRN's attention factor
};

// A mixture of experts in place of each feed-forward layer, or in Gemma 4 beside it.
struct ExpertSettings {
  size_t count = 0;  // 0 for a dense model
  size_t used = 0;   // by each token
  size_t width = 0;
  size_t shared_width = 0;  // of the expert that every token uses; 0 if there is none
  bool normalize = true;    // the weights of a token's experts are scaled to sum to 1
};

// A gated delta net. Value head h reads key head h % key_heads, whatever the file's own order was.
struct DeltaNetSettings {
  size_t key_heads = 0;  // divides `value_heads`
  size_t value_heads = 0;
  size_t key_dim = 0;
  size_t value_dim = 0;
  size_t taps = 0;  // of the convolution

  // All queries, then all keys, then all values.
  size_t channels() const { return 2 * key_heads * key_dim + value_heads * value_dim; }
};

struct KeyHeads {
  size_t count = 0;  // divides the number of query heads
  size_t dim = 0;

  bool operator==(const KeyHeads&) const = default;
};

// An image encoder's. An image is made square and cut into patches, and each square pool of those becomes a token.
struct VisionSettings {
  static constexpr size_t kMaxSide = 4096;

  size_t image_side = 0;  // in pixels, as is the next
  size_t patch_side = 0;
  size_t pool_side = 0;     // in patches
  size_t output_width = 0;  // the language model's
  std::array<float, 3> mean{0.5F, 0.5F, 0.5F};
  std::array<float, 3> deviation{0.5F, 0.5F, 0.5F};

  size_t patches() const { return (image_side / patch_side) * (image_side / patch_side); }
  size_t tokens() const { return patches() / (pool_side * pool_side); }
  size_t patch_values() const { return 3 * patch_side * patch_side; }
};

// What a model file needs to know, in the same terms for every format. A reader fills in its format's defaults and
// checks that sizes are positive and plausible. Tensor shapes are checked when the graph is recorded.
struct ModelSettings {
  std::string architecture;  // GGUF's name for it: llama, qwen3moe and so on
  size_t layers = 0;
  size_t width = 0;
  size_t feed_forward_width = 0;  // 0 if every layer has experts
  size_t heads = 0;
  size_t kv_heads = 0;  // divides `heads`
  size_t head_dim = 0;
  size_t trained_context = 0;
  float norm_epsilon = 0;
  float attention_scale = 0;
  bool gated_attention = false;  // each output of a head is multiplied by the sigmoid of a gate
  float logit_softcap = 0;       // 0 is off
  std::vector<size_t> windows;   // for each layer, the keys that a query sees, itself included; 0 is all of them
  RopeSettings rope;
  RopeSettings window_rope;  // for layers with a window
  ExpertSettings experts;
  DeltaNetSettings delta_net;
  std::vector<bool> is_recurrent;  // for each layer, whether a delta net takes attention's place; may be empty
  std::vector<bool> is_dense;      // for each layer of a model with experts, whether it has none; may be empty

  // Gemma 4's.
  std::optional<KeyHeads> window_heads;  // for layers with a window, in place of `kv_heads` and `head_dim`
  bool keys_are_values = false;          // in layers without a window, one projection gives both
  size_t borrowing_layers = 0;           // the last ones, which read the cache of the latest layer of their kind
  bool doubles_borrowers = false;        // their feed-forward parts are twice as wide
  size_t per_layer_width = 0;            // of the embedding that each layer has of its own; 0 if there are none

  VisionSettings vision;

  KeyHeads key_heads(size_t layer) const {
    return window_heads && windows.at(layer) > 0 ? *window_heads : KeyHeads{kv_heads, head_dim};
  }
  size_t storing_layers() const { return layers - borrowing_layers; }
  size_t dense_width(size_t layer) const {
    return feed_forward_width * (doubles_borrowers && layer >= storing_layers() ? 2 : 1);
  }
  bool has_delta_net(size_t layer) const { return layer < is_recurrent.size() && is_recurrent[layer]; }
  bool has_experts(size_t layer) const { return experts.count > 0 && !(layer < is_dense.size() && is_dense[layer]); }
};

}  // namespace tovrin
