// The loops in this folder are written once, over the primitives of a `Simd` type (isa/portable.h lists them).
//
// Each file in isa/ compiles them with its own instruction set. So every function here is always inlined or a template
// on `Simd`, which is local to that file, and none calls a shared inline function such as std::min: the linker could
// keep the AVX2 copy of it for the whole program.
#pragma once

#include <cstring>
#include <type_traits>

#include "backends/cpu/kernels.h"

#define TOVRIN_INLINE [[gnu::always_inline]] inline
#define TOVRIN_INLINE_LAMBDA __attribute__((always_inline))
#define TOVRIN_NO_UNROLL _Pragma("GCC unroll 1")
#ifdef TOVRIN_SANITIZED  // Unrolled with their checks, the kernels take minutes to compile.
#define TOVRIN_UNROLL
#else
#define TOVRIN_UNROLL _Pragma("GCC unroll 16")
#endif

namespace tovrin::cpu {

inline constexpr float kInfinity = __builtin_inff();

using SignedBytes = int8_t __attribute__((vector_size(16)));

struct ByteTable {
  uint8_t bytes[16];
};

template <class Simd>
struct Vectors {
  using Floats = typename Simd::Floats;
  using Words = typename Simd::Words;
  using Ints = typename Simd::Ints;
  static constexpr size_t kLanes = Simd::kLanes;
  static constexpr size_t kPerTile = kTileRows / kLanes;

  TOVRIN_INLINE static size_t least(size_t a, size_t b) { return a < b ? a : b; }
  TOVRIN_INLINE static size_t most(size_t a, size_t b) { return a < b ? b : a; }

  // Makes the compiler load again what it loaded or stored before. With too few registers, it would spill copies.
  TOVRIN_INLINE static void forget_memory() { asm volatile("" ::: "memory"); }

  // Subtracting zero keeps every value, so it compiles to nothing.
  TOVRIN_INLINE static Floats splat(float x) { return x - Floats{}; }
  TOVRIN_INLINE static Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }

  // From the fp16 in the high half of each word.
  TOVRIN_INLINE static Floats high_halves_to_floats(Words halves) {
    const Words magnitude = (halves & 0x7fff0000U) >> 3;
    const auto subnormal = Words(Floats(magnitude + (113U << 23)) - 0x1p-14F);
    const Words normal = (magnitude + (112U << 23)) | (Words(Ints(magnitude) >= 31 << 23) & 0x7f800000U);
    return Floats((Ints(magnitude) < 1 << 23 ? subnormal : normal) | (halves & 0x80000000U));
  }

  // Lanes from `count` on are zero.
  template <typename Vector = Floats>
  TOVRIN_INLINE static Vector load(const void* from, size_t count = kLanes) {
    Vector vector{};
    std::memcpy(&vector, from, count * sizeof(float));
    return vector;
  }

  // A load that the compiler may neither share nor move past another like it. `from` is aligned.
  template <typename Vector>
  TOVRIN_INLINE static Vector load_again(const void* from) {
    typedef float Aliasing __attribute__((vector_size(sizeof(Vector)), may_alias));
    return Vector(*static_cast<const volatile Aliasing*>(from));
  }

  TOVRIN_INLINE static void store(float* to, Floats vector, size_t count = kLanes) {
    std::memcpy(to, &vector, count * sizeof(float));
  }

  // Calls `step(offset, lanes)` for each whole vector of `count` elements, then for what is left.
  template <typename Step>
  TOVRIN_INLINE static void for_each(size_t count, const Step& step) {
    size_t offset = 0;
    for (; offset + kLanes <= count; offset += kLanes) step(offset, kLanes);
    if (offset < count) step(offset, count - offset);
  }

  // Calls `use.operator()<count>()`, for a count from 1 to kMost.
  template <size_t kMost, typename Use>
  TOVRIN_INLINE static void with_constant(size_t count, const Use& use) {
    if (count == kMost) {
      use.template operator()<kMost>();
    } else if constexpr (kMost > 1) {
      with_constant<kMost - 1>(count, use);
    }
  }

  // Calls `use.operator()<lane>()` for the first lanes in order, for instructions that name one.
  template <int kCount = kLanes, typename Use>
  TOVRIN_INLINE static void for_each_lane(const Use& use) {
    if constexpr (kCount > 1) for_each_lane<kCount - 1>(use);
    use.template operator()<kCount - 1>();
  }

  // The bits of |x|. As integers they are ordered like the numbers, with infinity and then NaN above all.
  TOVRIN_INLINE static Ints magnitude_bits(Floats x) { return Ints(x) & 0x7fffffff; }

  // For steps that would turn infinity into something that looks like an answer.
  TOVRIN_INLINE static Floats nan_unless_below(float limit, Floats x) {
    return Floats(magnitude_bits(x)) < limit ? x : splat(__builtin_nanf(""));
  }

  template <typename Vector>
  TOVRIN_INLINE static Vector greater(Vector a, Vector b) {
    return a > b ? a : b;
  }

  TOVRIN_INLINE static float sum_of_lanes(Floats x) {
    return Simd::fold(x, [](Floats a, Floats b) { return a + b; })[0];
  }

  template <typename Vector>
  TOVRIN_INLINE static Vector greatest_in_all_lanes(Vector x) {
    return Simd::fold(x, [](Vector a, Vector b) { return greater(a, b); });
  }

  // Adding this leaves the nearest integer in the low bits of the mantissa.
  static constexpr float kRounder = 0x1.8p23F;
  static constexpr int32_t kRounderBits = __builtin_bit_cast(int32_t, kRounder);

  // Within 3e-7 of e^x, relatively. Exactly 0 below -87, e^88 above 88, and NaN for NaN.
  TOVRIN_INLINE static Floats exp(Floats x) {
    constexpr float kLog2High = 0x1.62e4p-1F;  // short enough for exact multiples
    constexpr float kLog2Low = 0x1.7f7d1cp-20F;
    const Floats capped = x > 88.0F ? splat(88.0F) : x;
    const Floats rounded = Simd::multiply_add(capped, splat(0x1.715476p0F), splat(kRounder));
    const Floats n = rounded - kRounder;
    const Floats r = Simd::multiply_add(n, splat(-kLog2Low), Simd::multiply_add(n, splat(-kLog2High), capped));

    constexpr float kTaylor[] = {1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2, 1, 1};
    Floats series = splat(1.0F / 720);
    TOVRIN_UNROLL
    for (const float coefficient : kTaylor) series = Simd::multiply_add(series, r, splat(coefficient));
    const Floats result = series * Floats((Words(rounded) + 127) << 23);
    return x < -87.0F ? Floats{} : result;
  }
};

}  // namespace tovrin::cpu
