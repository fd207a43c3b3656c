// The primitives for ARM64 with dot products of bytes, and with their 2 x 8 x 2 matrix products. neon.h says what they
// do.
#pragma once

#include "backends/cpu/isa/neon.h"

namespace tovrin::cpu {

template <class Local>
struct DotprodPrimitives : NeonPrimitives<Local> {
  using Words = typename NeonPrimitives<Local>::Words;
  using Ints = typename NeonPrimitives<Local>::Ints;
  static constexpr bool kWideSums = true;
  static constexpr size_t kPanelCells = 4;

  // Through the intrinsic, GCC and Clang reorder a panel's products until they spill.
  template <int kLane>
  TOVRIN_INLINE static void add_dot(Ints& sum, int8x16_t weights, int8x16_t inputs) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(weights), "w"(inputs), "n"(kLane));
  }

  TOVRIN_INLINE static Ints signed_byte(Words x, size_t index) {
    return vdotq_s32(NeonPrimitives<Local>::zeros(), int8x16_t(x), int8x16_t(vdupq_n_u32(1U << 8 * index)));
  }

  template <size_t kColumns, size_t /*kRun*/, size_t kTokens, size_t kCells>
  TOVRIN_INLINE static void add_dots(Ints (&sums)[kTokens][kCells], const auto& weights, const auto& inputs) {
    constexpr size_t kQuads = kColumns < 16 ? kColumns / 4 : 4;  // in one load of inputs
    TOVRIN_UNROLL
    for (size_t first = 0; first < kColumns / 4; first += kQuads) {
      int8x16_t x[kTokens];
      TOVRIN_UNROLL
      for (size_t t = 0; t < kTokens; ++t) {
        x[t] = kQuads == 4 ? vld1q_s8(inputs(t) + 4 * first) : vcombine_s8(vld1_s8(inputs(t)), int8x8_t{});
      }
      Vectors<DotprodPrimitives>::template for_each_lane<kQuads>([&]<int kLane>() TOVRIN_INLINE_LAMBDA {
        TOVRIN_UNROLL
        for (size_t c = 0; c < kCells; ++c) {
          const auto w = int8x16_t(weights(first + kLane, c));
          TOVRIN_UNROLL
          for (size_t t = 0; t < kTokens; ++t) add_dot<kLane>(sums[t][c], w, x[t]);
        }
      });
    }
  }
};

// A cell's lanes are its first token with both rows, then its second.
template <class Local>
struct I8mmPrimitives : DotprodPrimitives<Local> {
  using Ints = typename NeonPrimitives<Local>::Ints;
  static constexpr size_t kCellTokens = 2;

  // In assembly, so that the compiler has no leave to use this extension anywhere else in the file.
  template <size_t kColumns, size_t /*kRun*/, size_t kPairs, size_t kCells>
  TOVRIN_INLINE static void add_dots(Ints (&sums)[kPairs][kCells], const auto& weights, const auto& inputs) {
    TOVRIN_UNROLL
    for (size_t step = 0; step < kColumns / 8; ++step) {
      int8x16_t x[kPairs];
      TOVRIN_UNROLL
      for (size_t t = 0; t < kPairs; ++t)
        x[t] = Vectors<I8mmPrimitives>::template load_again<int8x16_t>(inputs(t) + 16 * step);
      TOVRIN_UNROLL
      for (size_t c = 0; c < kCells; ++c) {
        const auto w = weights(step, c);
        TOVRIN_UNROLL
        for (size_t t = 0; t < kPairs; ++t) {
          asm volatile(".arch_extension i8mm\n\tsmmla %0.4s, %1.16b, %2.16b" : "+w"(sums[t][c]) : "w"(x[t]), "w"(w));
        }
      }
    }
  }
};

}  // namespace tovrin::cpu
