// The primitives for any ARM64 CPU. portable.h says what most of them do, and avx2.h why there is a `Local`.
//
// Arm multiplies signed bytes by signed ones, so `add_dots` takes the place of the portable integer primitives.
#pragma once

#include <arm_neon.h>

#include "backends/cpu/loops/vectors.h"

namespace tovrin::cpu {

template <class Local>
struct NeonPrimitives {
  static constexpr size_t kLanes = 4;
  static constexpr size_t kFloatRows = 6;
  static constexpr bool kSignedDots = true;
  static constexpr bool kWideSums = false;

  // A cell is one vector of sums: of four rows with one token, or of two rows with two. Many tokens meet a panel of
  // weights in this many cells along the rows, by kQuantizedRows along the tokens.
  static constexpr size_t kCellTokens = 1;
  static constexpr size_t kPanelCells = 2;
  static constexpr size_t kQuantizedRows = 3;

  using Floats = float __attribute__((vector_size(16)));
  using Words = uint32_t __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));

  TOVRIN_INLINE static Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }

  // Through the intrinsic, GCC copies a `b` that is used twice to all lanes first.
  TOVRIN_INLINE static Floats multiply_add(Floats a, float b, Floats c) {
    asm("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(c) : "w"(a), "w"(b));
    return c;
  }

  // Volatile, or the compiler loads a loop's operands ahead until its sums spill.
  static constexpr bool kMultipliesByLane = true;
  template <int kLane>
  TOVRIN_INLINE static void add_lane_product(Floats& sum, Floats a, Floats b) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(a), "w"(b), "n"(kLane));
  }

  // Recent cores take no vector unit for this, as they would for a copy of a register of zeros.
  TOVRIN_INLINE static Ints zeros() {
    Ints x;
    asm volatile("movi %0.2d, 0" : "=w"(x));
    return x;
  }

  template <typename Vector, typename Combine>
  TOVRIN_INLINE static Vector fold(Vector x, const Combine& combine) {
    x = combine(x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
    return combine(x, __builtin_shufflevector(x, x, 1, 0, 3, 2));
  }

  TOVRIN_INLINE static Words broadcast(const void* from) {
    uint32_t word = 0;
    std::memcpy(&word, from, sizeof word);
    return vdupq_n_u32(word);
  }

  // Each byte goes to the top of its lane, whence a shift extends its sign.
  TOVRIN_INLINE static Ints load_bytes(const void* from) {
    constexpr Words kToTops = {0x00ffffff, 0x01ffffff, 0x02ffffff, 0x03ffffff};
    uint8x16_t bytes;
    asm("ldr %s0, %1" : "=w"(bytes) : "m"(*static_cast<const uint8_t (*)[kLanes]>(from)));  // GCC would insert them
    return Ints(vqtbl1q_u8(bytes, uint8x16_t(kToTops))) >> 24;
  }

  TOVRIN_INLINE static uint16x4_t load_shorts(const void* from) {
    return uint16x4_t(vld1_u8(static_cast<const uint8_t*>(from)));
  }

  TOVRIN_INLINE static Floats load_bfloats(const void* from) { return Floats(vshll_n_u16(load_shorts(from), 16)); }
  TOVRIN_INLINE static Floats load_halves(const void* from) { return vcvt_f32_f16(float16x4_t(load_shorts(from))); }
  TOVRIN_INLINE static void store_halves(uint16_t* to, Floats x) { vst1_u16(to, uint16x4_t(vcvt_f16_f32(x))); }

  TOVRIN_INLINE static void round_32_to_bytes(const float* x, float factor, int8_t* out) {
    const auto four = [&](size_t at) {
      return int16x8_t(vld1q_f32(x + at) * factor + Vectors<NeonPrimitives>::kRounder);
    };
    const auto eight = [&](size_t at) { return int8x16_t(vuzp1q_s16(four(at), four(at + 4))); };
    vst1q_s8(out, vuzp1q_s8(eight(0), eight(8)));
    vst1q_s8(out + 16, vuzp1q_s8(eight(16), eight(24)));
  }

  // With `less` taken from each entry. Bytes from 16 up would give zero.
  static constexpr bool kTranslatesOnlyNibbles = true;
  TOVRIN_INLINE static Words translate(const ByteTable& table, Words x, uint8_t less) {
    return Words(vqtbl1q_u8(Vectors<NeonPrimitives>::template load<uint8x16_t>(table.bytes) - less, uint8x16_t(x)));
  }

  // A load into one lane would need its address added up first, and waits for the load before it.
  template <typename Index>
  TOVRIN_INLINE static void look_up(const auto& book, const void* from, Words (&entries)[4]) {
    uint64_t indices[sizeof(Index)][2];
    std::memcpy(indices, from, sizeof indices);
    TOVRIN_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      const auto entry = [&](size_t lane) TOVRIN_INLINE_LAMBDA {
        const uint64_t two_lanes = indices[i % sizeof(Index)][lane / 2];
        const auto index = static_cast<Index>(two_lanes >> (lane % 2 * 32 + 8 * (i - i % sizeof(Index))));
        uint32x4_t first_lane;
        asm("ldr %s0, [%1, %2, lsl 2]" : "=w"(first_lane) : "r"(book.entries), "r"(uint64_t{index}));
        return first_lane;
      };
      entries[i] =
          Words(vzip1q_u64(uint64x2_t(vzip1q_u32(entry(0), entry(1))), uint64x2_t(vzip1q_u32(entry(2), entry(3)))));
    }
  }

  // Shifts each byte of `x` down by `count` bits, from 1 to 3, and fills its top with that of the byte of `tops`.
  static constexpr bool kInsertsBits = true;
  TOVRIN_INLINE static Words push_top_bits(Words x, Words tops, size_t count) {
    const auto kept = uint8x16_t(tops);
    const auto moved = uint8x16_t(x);
    return Words(count == 1   ? vsriq_n_u8(kept, moved, 1)
                 : count == 2 ? vsriq_n_u8(kept, moved, 2)
                              : vsriq_n_u8(kept, moved, 3));
  }

  // Byte `index` of each lane.
  TOVRIN_INLINE static Ints signed_byte(Words x, size_t index) { return Ints(x << (24 - 8 * index)) >> 24; }

  // Adds the products of kColumns signed bytes to each cell, in steps of 4 * kCellTokens columns. `weights(step, cell)`
  // has a step of each of the cell's rows, and `inputs(t)` points to all the steps of its tokens.
  //
  // Without wide sums, the products at columns 0 and 1, or 2 and 3, of kRun columns' quads add up to what fits 16 bits.
  template <size_t kColumns, size_t kRun, size_t kTokens, size_t kCells>
  TOVRIN_INLINE static void add_dots(Ints (&sums)[kTokens][kCells], const auto& weights, const auto& inputs) {
    TOVRIN_UNROLL
    for (size_t first = 0; first < kColumns / 4; first += kRun / 4) {
      int16x8_t low[kTokens][kCells];
      int16x8_t high[kTokens][kCells];
      TOVRIN_UNROLL
      for (size_t quad = first; quad < first + kRun / 4; ++quad) {
        int8x16_t w[kCells];
        TOVRIN_UNROLL
        for (size_t c = 0; c < kCells; ++c) w[c] = int8x16_t(weights(quad, c));
        TOVRIN_UNROLL
        for (size_t t = 0; t < kTokens; ++t) {
          const auto x = int8x16_t(broadcast(inputs(t) + 4 * quad));
          TOVRIN_UNROLL
          for (size_t c = 0; c < kCells; ++c) {
            low[t][c] = quad == first ? vmull_s8(vget_low_s8(w[c]), vget_low_s8(x))
                                      : vmlal_s8(low[t][c], vget_low_s8(w[c]), vget_low_s8(x));
            high[t][c] = quad == first ? vmull_high_s8(w[c], x) : vmlal_high_s8(high[t][c], w[c], x);
          }
        }
      }
      TOVRIN_UNROLL
      for (size_t t = 0; t < kTokens; ++t) {
        TOVRIN_UNROLL
        for (size_t c = 0; c < kCells; ++c) sums[t][c] = vpadalq_s16(sums[t][c], vpaddq_s16(low[t][c], high[t][c]));
      }
    }
  }

  template <typename Vector>
  TOVRIN_INLINE static Vector in_order(Vector x) {
    asm volatile("" : "+w"(x));
    return x;
  }
};

}  // namespace tovrin::cpu
