// The gated delta rule, with the convolution and norms before it. DeltaLayout says how the state is held.
#pragma once

#include "backends/cpu/loops/denormals.h"

namespace tovrin::cpu {

template <class Simd>
struct DeltaLoops {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;

  // A strip of 128 keys is at most 16 KB, and stays in L1 for all of a task's tokens.
  static constexpr size_t kColumns = 4 * V::kLanes < kStripColumns ? 4 * V::kLanes : kStripColumns;
  static constexpr size_t kVectors = kColumns / V::kLanes;
  static constexpr size_t kPrefetchFloats = 256;  // tuned on Zen 3

  // Below this, the scale is multiplied into the matrix, so that dividing by it cannot overflow.
  static constexpr float kLeastScale = 0x1p-40F;

  // What all strips need to know about a token.
  struct Token {
    const float* query;
    const float* key;
    const float* value;
    const float* last_key;
    float rate;
    float overlap;  // key . query
    float rescale;  // what the matrix is multiplied by; mostly 1
    float scale;    // after that
    float inverse_scale;
  };

  // `count` is a multiple of kTileRows.
  TOVRIN_INLINE static float dot(const float* a, const float* b, size_t count) {
    Floats sums[V::kPerTile] = {};
    for (size_t at = 0; at < count; at += kTileRows) {
      TOVRIN_UNROLL
      for (size_t v = 0; v < V::kPerTile; ++v)
        sums[v] = Simd::multiply_add(V::load(a + at + v * V::kLanes), V::load(b + at + v * V::kLanes), sums[v]);
    }
    for (size_t v = 1; v < V::kPerTile; ++v) sums[0] += sums[v];
    return V::sum_of_lanes(sums[0]);
  }

  static void normalize(float* x, size_t count, float epsilon, float length) {
    const float squares = V::nan_unless_below(kInfinity, V::splat(dot(x, x, count)))[0];
    const float factor = length / __builtin_sqrtf(squares + epsilon);
    for (size_t at = 0; at < count; at += V::kLanes) V::store(x + at, V::load(x + at) * factor);
  }

  // Separate passes, so that the long chains of dependent instructions in many SiLUs overlap.
  static void convolve(const float* inputs, const float* weights, size_t taps, size_t channels, float* out) {
    for (size_t at = 0; at < channels; at += kTileRows) {
      Floats sums[V::kPerTile] = {};
      for (size_t tap = at; tap < taps * channels; tap += channels) {
        TOVRIN_UNROLL
        for (size_t v = 0; v < V::kPerTile; ++v) {
          sums[v] = Simd::multiply_add(V::load(inputs + tap + v * V::kLanes), V::load(weights + tap + v * V::kLanes),
                                       sums[v]);
        }
      }
      TOVRIN_UNROLL
      for (size_t v = 0; v < V::kPerTile; ++v) V::store(out + at + v * V::kLanes, sums[v]);
    }
    for (size_t at = 0; at < channels; at += V::kLanes) {
      const Floats x = V::load(out + at);
      V::store(out + at, x / (1.0F + V::exp(-x)));
    }
  }

  // An ordinary store would first read the line from memory, only to overwrite it.
  TOVRIN_INLINE static void store_past_caches(float* to, Floats x) {
#if defined(__AVX__)
    asm volatile("vmovntps %1, %0" : "=m"(*reinterpret_cast<Floats*>(to)) : "v"(x));
#elif defined(__x86_64__)
    asm volatile("movntps %1, %0" : "=m"(*reinterpret_cast<Floats*>(to)) : "x"(x));
#else
    V::store(to, x);
#endif
  }

  // Other threads may see those stores late unless this follows them.
  TOVRIN_INLINE static void finish_stores_past_caches() {
#ifdef __x86_64__
    asm volatile("sfence" ::: "memory");
#endif
  }

  // One token's pass over one strip. `update` holds the last token's, and then this one's.
  template <bool kRescale, bool kStream>
  [[gnu::noinline]] static void pass(const Token& token, size_t rows, size_t column, const float* from, float* to,
                                     float* update, float* out) {
    Floats last_update[kVectors];
    Floats recalled[kVectors] = {};
    Floats answer[kVectors] = {};
    TOVRIN_UNROLL
    for (size_t v = 0; v < kVectors; ++v) last_update[v] = V::load(update + v * V::kLanes);
    const Token t = token;
    for (size_t row = 0; row < rows; ++row, from += kColumns, to += kColumns) {
      const Floats last_key = V::splat(t.last_key[row]);
      const Floats key = V::splat(t.key[row]);
      const Floats query = V::splat(t.query[row]);
      TOVRIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        if (kStream && v % V::kPerTile == 0) __builtin_prefetch(from + v * V::kLanes + kPrefetchFloats);
        Floats cell = Simd::multiply_add(last_key, last_update[v], V::load(from + v * V::kLanes));
        if constexpr (kRescale) cell *= t.rescale;
        if constexpr (kStream) {
          store_past_caches(to + v * V::kLanes, cell);
        } else {
          V::store(to + v * V::kLanes, cell);
        }
        recalled[v] = Simd::multiply_add(key, cell, recalled[v]);
        answer[v] = Simd::multiply_add(query, cell, answer[v]);
      }
    }
    V::forget_memory();
    TOVRIN_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      const Floats delta = (V::load(token.value + column + v * V::kLanes) - recalled[v] * token.scale) * token.rate;
      V::store(update + v * V::kLanes, delta * token.inverse_scale);
      V::store(out + v * V::kLanes, Simd::multiply_add(delta, V::splat(token.overlap), answer[v] * token.scale));
    }
  }

  static void prepare_tokens(const DeltaTask& task, Token* tokens) {
    const DeltaLayout& head = task.head;
    const float query_length = 1 / __builtin_sqrtf(static_cast<float>(head.key_dim));
    for (size_t t = 0; t < task.tokens; ++t) {
      float* query = task.mixed + t * head.channels;
      float* key = query + head.padded_keys;
      convolve(task.inputs + t * head.channels, task.weights, head.taps, head.channels, query);
      normalize(query, head.padded_keys, task.epsilon, query_length);
      normalize(key, head.padded_keys, task.epsilon, 1);

      const float decayed = (t > 0 ? tokens[t - 1].scale : task.from[head.scale_at]) * task.decays[t];
      const bool in_range = decayed >= kLeastScale && decayed <= 1;
      const float scale = in_range ? decayed : 1;
      tokens[t] = {.query = query,
                   .key = key,
                   .value = key + head.padded_keys,
                   .last_key = t > 0 ? tokens[t - 1].key : task.from + head.key_at,
                   .rate = task.rates[t],
                   .overlap = dot(key, query, head.padded_keys),
                   .rescale = in_range ? 1 : decayed,
                   .scale = scale,
                   .inverse_scale = 1 / scale};
    }
  }

  // Each strip takes its turn with the parts, a row at each token.
  TOVRIN_INLINE static void fetch_upcoming(const DeltaTask& task, size_t strip, size_t token) {
    for (size_t part = strip; part < task.upcoming_count; part += task.head.padded_values / kColumns) {
      const UpcomingRows& upcoming = task.upcoming[part];
      if (token >= upcoming.rows) continue;
      for (size_t at = 0; at < upcoming.columns; at += kTileRows)
        __builtin_prefetch(upcoming.first + token * upcoming.stride + at, 0, 2);
    }
  }

  static void advance_strips(const DeltaTask& task, const Token* tokens) {
    const DeltaLayout& head = task.head;
    const bool stream = task.tokens == 1 && task.from != task.to;
    for (size_t column = 0; column < head.padded_values; column += kColumns) {
      const float* from = task.from + column * head.key_dim;
      float* to = task.to + column * head.key_dim;
      float* update = task.to + head.update_at + column;
      std::memmove(update, task.from + head.update_at + column, kColumns * sizeof(float));
      for (size_t t = 0; t < task.tokens; ++t, from = to) {
        fetch_upcoming(task, column / kColumns, t);
        const auto run_pass = stream                   ? pass<true, true>
                              : tokens[t].rescale == 1 ? pass<false, false>
                                                       : pass<true, false>;
        run_pass(tokens[t], head.key_dim, column, from, to, update, task.outs + t * head.padded_values + column);
      }
    }
    if (stream) finish_stores_past_caches();
  }

  static void advance(const DeltaTask& task) {
    without_denormals<Simd>([&] {
      Token tokens[kDeltaTokens];
      prepare_tokens(task, tokens);
      advance_strips(task, tokens);
      std::memcpy(task.to + task.head.key_at, tokens[task.tokens - 1].key, task.head.padded_keys * sizeof(float));
      task.to[task.head.scale_at] = tokens[task.tokens - 1].scale;
    });
  }
};

}  // namespace tovrin::cpu
