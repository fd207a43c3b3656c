// Kernels on one row of activations.
#pragma once

#include "backends/cpu/loops/vectors.h"

namespace tovrin::cpu {

template <class Simd>
struct RowLoops {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;

  template <typename Function>
  TOVRIN_INLINE static void map(const float* a, const float* b, size_t count, float* out, const Function& function) {
    V::for_each(count, [&](size_t at, size_t lanes) TOVRIN_INLINE_LAMBDA {
      V::store(out + at, function(V::load(a + at, lanes), V::load(b + at, lanes)), lanes);
    });
  }

  static void add(const float* a, const float* b, size_t count, float* out) {
    map(a, b, count, out, [](Floats x, Floats y) { return x + y; });
  }

  static void scale(const float* x, float factor, size_t count, float* out) {
    map(x, x, count, out, [=](Floats value, Floats) { return value * factor; });
  }

  static void add_scaled(const float* x, float factor, size_t count, float* sum) {
    map(x, sum, count, sum, [=](Floats value, Floats old) { return Simd::multiply_add(value, V::splat(factor), old); });
  }

  static void rms_norm(const float* x, const float* gain, float epsilon, size_t count, float* out) {
    constexpr size_t kChains = 4;  // hide the latency of the additions
    Floats squares[kChains] = {};
    size_t at = 0;
    for (; at + kChains * V::kLanes <= count; at += kChains * V::kLanes) {
      TOVRIN_UNROLL
      for (size_t chain = 0; chain < kChains; ++chain) {
        const Floats value = V::load(x + at + chain * V::kLanes);
        squares[chain] = Simd::multiply_add(value, value, squares[chain]);
      }
    }
    float sum = V::sum_of_lanes((squares[0] + squares[1]) + (squares[2] + squares[3]));
    for (; at < count; ++at) sum += x[at] * x[at];

    sum = V::nan_unless_below(kInfinity, V::splat(sum))[0];
    const float factor = 1 / __builtin_sqrtf(sum / static_cast<float>(count) + epsilon);
    map(x, gain, count, out, [=](Floats value, Floats g) { return value * factor * g; });
  }

  static void silu_gate(const float* gate, const float* up, size_t count, float* out) {
    map(gate, up, count, out, [](Floats x, Floats y) { return x * y / (1.0F + V::exp(-x)); });
  }

  // (1 + tanh(z)) / 2 is sigmoid(2z).
  static void gelu_gate(const float* gate, const float* up, size_t count, float* out) {
    constexpr float kLinear = -1.5957691216F;  // -2 sqrt(2 / pi)
    map(gate, up, count, out, [](Floats x, Floats y) {
      const Floats minus_2z = x * Simd::multiply_add(x * x, V::splat(kLinear * 0.044715F), V::splat(kLinear));
      return x * y / (1.0F + V::exp(minus_2z));
    });
  }

  static void sigmoid_gate(const float* gate, const float* x, size_t count, float* out) {
    map(gate, x, count, out,
        [](Floats g, Floats y) { return y / (1.0F + V::exp(-V::nan_unless_below(kInfinity, g))); });
  }

  static void softcap(const float* x, float cap, size_t count, float* out) {
    map(x, x, count, out, [=](Floats value, Floats) {
      return cap - 2 * cap / (V::exp(V::nan_unless_below(kInfinity, value) * (2 / cap)) + 1.0F);
    });
  }

  static void turn(float* head, const float* cosines_then_sines, size_t pairs) {
    V::for_each(pairs, [&](size_t at, size_t lanes) TOVRIN_INLINE_LAMBDA {
      const Floats a = V::load(head + at, lanes);
      const Floats b = V::load(head + pairs + at, lanes);
      const Floats cosine = V::load(cosines_then_sines + at, lanes);
      const Floats sine = V::load(cosines_then_sines + pairs + at, lanes);
      V::store(head + at, a * cosine - b * sine, lanes);
      V::store(head + pairs + at, a * sine + b * cosine, lanes);
    });
  }
};

}  // namespace tovrin::cpu
