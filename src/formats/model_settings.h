#pragma once

#include <cstddef>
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

// What a model file needs to know, in the same terms for every format. A reader fills in its format's defaults and
// checks that sizes are positive and plausible. Tensor shapes are checked when the graph is recorded.
struct ModelSettings {
  std::string architecture;  // GGUF's name for it: llama, qwen2, qwen3, gemma3
  size_t layers = 0;
  size_t width = 0;
  size_t feed_forward_width = 0;
  size_t heads = 0;
  size_t kv_heads = 0;  // divides `heads`
  size_t head_dim = 0;
  size_t trained_context = 0;
  float norm_epsilon = 0;
  float attention_scale = 0;
  float logit_softcap = 0;      // 0 is off
  std::vector<size_t> windows;  // for each layer, the keys that a query sees, itself included; 0 is all of them
  RopeSettings rope;
  RopeSettings window_rope;  // for layers with a window
};

}  // namespace tovrin
