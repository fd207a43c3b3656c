// The kernels of every op but the products.
#include "backends/cpu/check/comparison.h"

#include <array>
#include <cmath>
#include <cstring>

#include "backends/cpu/ops.h"
#include "base/arithmetic.h"
#include "base/half.h"

namespace tovrin::cpu {
namespace {

static_assert(sizeof(Kernels) == 17 * sizeof(void*) + sizeof(size_t),
              "compare each new kernel here, and break it in the tests");

// Vectors::exp is within 3e-7, which is this many roundings.
constexpr size_t kExpSteps = 6;

// Codes and scales for numbers of magnitude 1 at most.
template <typename Random>
void fill_bytes(std::span<uint16_t> scales, void* codes, size_t count, const Random& random) {
  for (uint16_t& scale : scales) scale = float_to_half(static_cast<float>(512 + random() % 512) / (1024 * 128));
  for (int8_t& code : std::span(static_cast<int8_t*>(codes), count)) code = static_cast<int8_t>(random() % 255 - 127);
}

// The parts of a page that are in Q8_0, which no instruction set has its own kernel to store.
template <typename Random>
void fill_byte_parts(const HeadLayout& head, std::byte* page, const Random& random) {
  if (head.byte_keys) {
    for (KeyBlock& block : std::span(reinterpret_cast<KeyBlock*>(page), kPageTokens / kTileRows * head.blocks)) {
      fill_bytes(block.scales, block.codes, sizeof block.codes, random);
    }
  }
  if (head.byte_values) {
    fill_bytes({reinterpret_cast<uint16_t*>(page + head.value_scales_at), head.blocks * kPageTokens},
               page + head.values_at, kPageTokens * head.padded_dim, random);
  }
}

}  // namespace

float* KernelComparison::Trial::random_floats(size_t count, float limit) {
  auto* floats = take<float>(count);
  std::generate_n(floats, count, [&] { return static_cast<float>(static_cast<int32_t>(random())) * 0x1p-31F * limit; });
  return floats;
}

void KernelComparison::Trial::expect_close(std::string_view kernel, size_t size, size_t index, float found,
                                           float expected, float tolerance) {
  if (found == expected || std::abs(found - expected) <= tolerance) return;
  if (!mismatch && !(std::isnan(found) && std::isnan(expected))) mismatch = {kernel, size, index, found, expected};
}

float* KernelComparison::Trial::results(size_t count, const float* start) {
  auto* floats = take<float>(count + kGuardFloats);
  std::fill_n(floats, count + kGuardFloats, 1e30F);
  if (start != nullptr) std::copy_n(start, count, floats);
  return floats;
}

std::optional<Mismatch> KernelComparison::rows() {
  constexpr size_t kLongest = 83;  // four chains of the widest vectors, one more vector and a tail
  constexpr float kLimit = 8;
  Trial trial(tested_, memory_);
  float* x = trial.random_floats(2 * kLongest, kLimit);
  const float* y = trial.random_floats(2 * kLongest, 1);

  const auto compare_all = [&](size_t n) {
    trial.compare("add", n, 0, [&](const Kernels& k, float* out) { k.add(x, y, n, out); });
    trial.compare("scale", n, 0, [&](const Kernels& k, float* out) { k.scale(x, 0.3F, n, out); });
    trial.compare(
        "add_scaled", n, rounding(2, kLimit), [&](const Kernels& k, float* out) { k.add_scaled(x, 0.3F, n, out); }, y);
    trial.compare("rms_norm", n, rounding(n + 4, std::sqrt(static_cast<float>(n))),
                  [&](const Kernels& k, float* out) { k.rms_norm(x, y, 0.5F, n, out); });

    // An error in the exponent is magnified by the exponent, but a sigmoid's slope shrinks faster.
    const float tolerance = rounding(kExpSteps + 8, kLimit);
    trial.compare("silu_gate", n, tolerance, [&](const Kernels& k, float* out) { k.silu_gate(x, y, n, out); });
    trial.compare("gelu_gate", n, tolerance, [&](const Kernels& k, float* out) { k.gelu_gate(x, y, n, out); });
    trial.compare("sigmoid_gate", n, tolerance, [&](const Kernels& k, float* out) { k.sigmoid_gate(x, y, n, out); });
    trial.compare("softcap", n, tolerance, [&](const Kernels& k, float* out) { k.softcap(x, kLimit / 2, n, out); });
    trial.compare("turn", 2 * n, rounding(3, 2 * kLimit), [&](const Kernels& k, float* out) { k.turn(out, y, n); }, x);
  };

  for (size_t count = thorough_ ? 1 : kLongest; count <= kLongest; ++count) compare_all(count);
  if (thorough_) {
    for (const float odd : {NAN, INFINITY, -INFINITY}) {
      x[kLongest / 2] = odd;
      compare_all(kLongest);
    }
  }
  return trial.mismatch;
}

// Each side stores its own pages, attends to `keys` of them in two parts, and merges those.
std::optional<Mismatch> KernelComparison::attention(const AttentionState& state, size_t queries, size_t keys,
                                                    size_t window) {
  constexpr float kGreatestScore = 8;
  const HeadLayout head = head_layout(state);
  const size_t page_count = ceil_div(keys, kPageTokens);
  Trial trial(tested_, memory_);
  const float* inputs = trial.random_floats(queries * head.head_dim, 1);
  const float* stored = trial.random_floats(2 * keys + head.head_dim, 1);  // keys and values overlap in it
  auto* pages = trial.take<std::byte>(page_count * head.bytes);
  auto* prepared = trial.take<float>(queries * head.query_floats);
  auto* scores = trial.take<float>(queries * kSegmentKeys);
  auto* partials = trial.take<float>(2 * queries * head.partial_floats);
  std::memset(pages, 0xff, page_count * head.bytes);  // NaN
  for (size_t page = 0; page < page_count; ++page) {
    fill_byte_parts(head, pages + page * head.bytes, [&] { return trial.random(); });
  }

  const auto attend = [&](const Kernels& kernels, KeyRange part, float* results) {
    std::array<KeyRange, kTaskQueries> visible{};
    for (size_t q = 0; q < queries; ++q) {
      const size_t position = keys - queries + q;
      visible[q] = {std::clamp(first_visible(position, window), part.begin, part.end),
                    std::clamp(position + 1, part.begin, part.end)};
    }
    AttentionTask task{head, prepared, queries, visible.data(), {}, scores, results};
    for (size_t page = 0; page < page_count; ++page) task.pages[page] = pages + page * head.bytes;
    kernels.attend(task);
  };
  const auto run = [&](const Kernels& kernels, float* out) {
    for (size_t key = 0; key < keys; ++key) {
      std::byte* page = pages + key / kPageTokens * head.bytes;
      if (!head.byte_keys) kernels.store_half_key(head, stored + key, key % kPageTokens, page);
      if (!head.byte_values) kernels.store_half_value(head, stored + keys + key, key % kPageTokens, page);
    }
    for (size_t q = 0; q < queries; ++q) {
      kernels.prepare_query(head, inputs + q * head.head_dim, kGreatestScore / static_cast<float>(head.head_dim),
                            prepared + q * head.query_floats);
    }
    attend(kernels, {0, keys / 2}, partials);
    attend(kernels, {keys / 2, keys}, partials + queries * head.partial_floats);
    for (size_t q = 0; q < queries; ++q) {
      float* total = partials + q * head.partial_floats;
      kernels.merge(head, total + queries * head.partial_floats, total);
      for (size_t at = 0; at < head.head_dim; ++at) *out++ = total[at] / total[head.padded_dim + 1];
    }
  };

  // A result is a mean of values. A score's error is its weight's relative error, above and below the line.
  const float tolerance = 2 * (rounding(head.head_dim, kGreatestScore) + rounding(keys + 2 * kExpSteps, 1));
  trial.compare("attend", queries * head.head_dim, tolerance, run);
  return trial.mismatch;
}

std::optional<Mismatch> KernelComparison::attention(WeightFormat key_format, WeightFormat value_format) {
  const auto compare = [&](size_t head_dim, size_t queries, size_t keys, size_t window) {
    return attention({.head_dim = head_dim, .key_format = key_format, .value_format = value_format}, queries, keys,
                     window);
  };
  std::optional<Mismatch> mismatch = compare(72, 13, 100, 0);
  if (!mismatch) mismatch = compare(64, 1, 70, 50);
  for (size_t queries = 1; thorough_ && !mismatch && queries <= 17; ++queries) {
    mismatch = compare(queries * 23 % 67 + 1, queries, queries * queries % 97 + queries, queries % 3 * 11);
  }
  if (thorough_ && !mismatch) mismatch = compare(32, kTaskQueries, kSegmentKeys, 0);
  return mismatch;
}

// From the empty state: `tokens` in place, one into another slot as in decoding, and one that reads that slot.
std::optional<Mismatch> KernelComparison::delta_net(const DeltaNetSettings& state, size_t tokens) {
  const DeltaLayout head = delta_layout(state);
  const size_t total = tokens + 2;
  Trial trial(tested_, memory_);
  const float* inputs = trial.random_floats((head.taps - 1 + total) * head.channels, 1);
  float* weights = trial.random_floats(head.taps * head.channels, 1 / static_cast<float>(head.taps));
  for (size_t at = 0; at < head.taps * head.channels; ++at) {
    const size_t channel = at % head.channels;
    const bool is_padding = channel < 2 * head.padded_keys ? channel % head.padded_keys >= head.key_dim
                                                           : channel - 2 * head.padded_keys >= head.value_dim;
    if (is_padding) weights[at] = 0;
  }
  float* decays = trial.random_floats(total, 0.1F);
  float* rates = trial.random_floats(total, 0.5F);
  for (size_t t = 0; t < total; ++t) {
    decays[t] = t % 8 == 1 ? 1e-20F : 0.9F + decays[t];  // a tiny one is multiplied into the matrix at once
    rates[t] += 0.5F;
  }
  auto* first = trial.take<float>(head.floats);
  auto* second = trial.take<float>(head.floats);
  auto* mixed = trial.take<float>(tokens * head.channels);

  const auto run = [&](const Kernels& kernels, float* out) {
    const auto advance = [&](size_t t, size_t count, const float* from, float* to) {
      kernels.advance_delta_net({head, count, inputs + t * head.channels, weights, decays + t, rates + t, 1e-6F, from,
                                 to, mixed, out + t * head.padded_values});
    };
    std::fill_n(first, head.floats, 0.0F);
    std::fill_n(second, head.floats, NAN);
    advance(0, tokens, first, first);
    advance(tokens, 1, first, second);
    advance(tokens + 1, 1, second, second);
  };

  // Values are below 1, keys and queries are no longer than 1, and a token never magnifies an earlier error.
  trial.compare("advance_delta_net", total * head.padded_values,
                rounding(total * (head.key_dim + head.taps + kExpSteps), 1), run);
  return trial.mismatch;
}

std::optional<Mismatch> KernelComparison::delta_net() {
  std::optional<Mismatch> mismatch = delta_net({.key_dim = 24, .value_dim = 40, .taps = 4}, 5);
  for (size_t n = 1; thorough_ && !mismatch && n <= 9; ++n) {
    mismatch = delta_net({.key_dim = n * 13 % 50 + 1, .value_dim = n * 29 % 70 + 1, .taps = n % 4 + 1}, n);
  }
  if (thorough_ && !mismatch) mismatch = delta_net({.key_dim = 128, .value_dim = 64, .taps = 4}, kDeltaTokens);
  return mismatch;
}

}  // namespace tovrin::cpu
