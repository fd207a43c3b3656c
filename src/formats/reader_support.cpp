#include "formats/reader_support.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

#include "base/error.h"
#include "formats/model_limits.h"

namespace tovrin {
namespace {

void check_rope(const RopeSettings& rope, size_t head_dim) {
  if (rope.width == 0 || rope.width % 2 != 0 || rope.width > head_dim) {
    fail("RoPE turns {} elements of a head of {}, but it needs an even number that fits", rope.width, head_dim);
  }
  if (rope.base <= 1) fail("RoPE's base is {}, but it must be above 1", rope.base);
  for (const float divisor : rope.divisors) positive_float("a divisor of RoPE's frequencies", divisor);
  positive_float("RoPE's attention factor", rope.magnitude);
}

void check_experts(const ExpertSettings& experts, size_t model_width) {
  if (experts.used > experts.count) {
    fail("each token is to use {} experts, but a layer has only {}", experts.used, experts.count);
  }
  if (const size_t rows = experts.count * std::max(experts.width, model_width); rows > kMaxRows) {
    fail("a layer's {} experts have {} rows together, and the limit is {}", experts.count, rows, kMaxRows);
  }
}

void check_delta_net(const DeltaNetSettings& net) {
  if (net.key_heads > 0 && net.value_heads % net.key_heads != 0) {
    fail("a delta net's {} value heads cannot share {} key heads equally", net.value_heads, net.key_heads);
  }
}

void check_borrowing(const ModelSettings& settings) {
  for (size_t layer = settings.storing_layers(); layer < settings.layers; ++layer) {
    if (std::ranges::count(std::span(settings.windows).first(settings.storing_layers()), settings.windows[layer]) ==
        0) {
      fail("layer {} is to share the keys of an earlier layer of its kind, but there is none", layer);
    }
  }
}

}  // namespace

std::string quote(std::string_view text) {
  constexpr size_t kShownBytes = 100;
  return fmt::format("{:?}{}", text.substr(0, kShownBytes), text.size() > kShownBytes ? "..." : "");
}

bool is_plain_name(std::string_view text) {
  return !text.empty() && text.size() <= 256 && std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

size_t positive_size(std::string_view key, int64_t value, size_t limit) {
  if (value < 1 || static_cast<size_t>(value) > limit) fail("{} is {}, but it must be from 1 to {}", key, value, limit);
  return static_cast<size_t>(value);
}

float positive_float(std::string_view key, double value) {
  const bool in_range = value >= std::numeric_limits<float>::min() && value <= std::numeric_limits<float>::max();
  if (!in_range) fail("{} is {:g}, but it must be a positive, finite number", key, value);
  return static_cast<float>(value);
}

void fail_unsupported(std::string_view key, std::string_view feature) {
  fail("{} asks for {}, which Tovrin does not support. Choose another model", key, feature);
}

void scale_linearly(RopeSettings& rope, float factor) {
  if (factor == 1) return;
  rope.divisors.resize(rope.width / 2, 1);
  for (float& divisor : rope.divisors) divisor *= factor;
}

void keep_still_after(RopeSettings& rope, size_t pairs) {
  constexpr float kStill = 1e30F;  // as GGUF files have it
  rope.divisors.resize(rope.width / 2, 1);
  std::fill(rope.divisors.begin() + static_cast<ptrdiff_t>(pairs), rope.divisors.end(), kStill);
}

void scale_like_llama3(RopeSettings& rope, const Llama3Scaling& scaling) {
  const auto [factor, low, high, original_context] = scaling;
  for (size_t i = 0; i < rope.width / 2; ++i) {
    const double frequency = std::pow(rope.base, -2 * static_cast<double>(i) / static_cast<double>(rope.width));
    const double turns = static_cast<double>(original_context) * frequency / (2 * std::numbers::pi);
    const double kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    rope.divisors.push_back(static_cast<float>(1 / ((1 - kept) / factor + kept)));
  }
}

float yarn_magnitude(double factor, double weight) {
  return factor <= 1 ? 1 : positive_float("YaRN's attention factor", 1 + 0.1 * weight * std::log(factor));
}

std::vector<size_t> periodic_windows(size_t layers, size_t window, size_t period) {
  std::vector<size_t> windows(layers, window);
  for (size_t layer = period - 1; layer < layers; layer += period) windows[layer] = 0;
  return windows;
}

std::vector<bool> all_but_every(size_t period, size_t layers) {
  std::vector<bool> flags(layers);
  for (size_t layer = 0; layer < layers; ++layer) flags[layer] = (layer + 1) % period != 0;
  return flags;
}

void complete_settings(ModelSettings& settings) {
  const KeyHeads window_heads = settings.window_heads.value_or(KeyHeads{settings.kv_heads, settings.head_dim});
  for (const size_t count : {settings.kv_heads, window_heads.count}) {
    if (settings.heads % count != 0) {
      fail("{} attention heads cannot share {} key and value heads equally", settings.heads, count);
    }
  }
  check_borrowing(settings);
  check_rope(settings.rope, settings.head_dim);
  check_rope(settings.window_rope, window_heads.dim);
  check_experts(settings.experts, settings.width);
  check_delta_net(settings.delta_net);

  // Publishers tell their users to switch YaRN on without touching the stated context.
  const RopeSettings::Yarn& yarn = settings.rope.yarn;
  const double reach = std::min<double>(yarn.factor * static_cast<double>(yarn.original_context), kMaxContext);
  settings.trained_context = std::max(settings.trained_context, static_cast<size_t>(reach));
}

}  // namespace tovrin
