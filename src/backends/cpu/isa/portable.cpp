// The primitives in the compiler's generic vectors, which any CPU runs. This file also says what each one does.
#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/loops/all_kernels.h"
#include "base/half.h"

namespace tovrin::cpu {
namespace {

struct Portable {
  static constexpr size_t kLanes = 4;

  // How many rows of activations meet one tile at a time: as many as leave their sums in registers.
  static constexpr size_t kFloatRows = 2;
  static constexpr size_t kQuantizedRows = 2;

  using Floats = float __attribute__((vector_size(16)));
  using Words = uint32_t __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));
  using Shorts = int16_t __attribute__((vector_size(16)));
  using UnsignedShorts = uint16_t __attribute__((vector_size(16)));

  // a * b + c, fused or not, but always the same way.
  TOVRIN_INLINE static Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }

  // Combines all lanes, and leaves the result in each.
  template <typename Vector, typename Combine>
  TOVRIN_INLINE static Vector fold(Vector x, const Combine& combine) {
    x = combine(x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
    return combine(x, __builtin_shufflevector(x, x, 1, 0, 3, 2));
  }

  // Four bytes, in every lane.
  TOVRIN_INLINE static Words broadcast(const void* from) {
    uint32_t word = 0;
    std::memcpy(&word, from, sizeof word);
    return word + Words{};
  }

  TOVRIN_INLINE static Floats load_bfloats(const void* from) {
    uint64_t four = 0;
    std::memcpy(&four, from, sizeof four);
    using Longs = uint64_t __attribute__((vector_size(16)));
    return Floats(__builtin_shufflevector(Shorts{}, Shorts(Longs{four, 0}), 0, 8, 1, 9, 2, 10, 3, 11));
  }

  TOVRIN_INLINE static Floats load_halves(const void* from) {
    const auto halves = Words(load_bfloats(from));
    const Words magnitude = (halves & 0x7fff0000U) >> 3;
    const auto subnormal = Words(Floats(magnitude + (113U << 23)) - 0x1p-14F);
    const Words normal = (magnitude + (112U << 23)) | (Words(Ints(magnitude) >= 31 << 23) & 0x7f800000U);
    return Floats((Ints(magnitude) < 1 << 23 ? subnormal : normal) | (halves & 0x80000000U));
  }

  TOVRIN_INLINE static void store_halves(uint16_t* to, Floats x) {
    for (size_t lane = 0; lane < kLanes; ++lane) to[lane] = float_to_half(x[lane]);
  }

  // Rounds x * factor, which is within [-127, 127] or not a number, to nearest even.
  TOVRIN_INLINE static void round_32_to_bytes(const float* x, float factor, int8_t* out) {
    for (size_t i = 0; i < 32; ++i) {
      out[i] = static_cast<int8_t>(std::bit_cast<uint32_t>(x[i] * factor + Vectors<Portable>::kRounder));
    }
  }

  TOVRIN_INLINE static Shorts even_bytes(Words x) { return Shorts(UnsignedShorts(x) << 8) >> 8; }
  TOVRIN_INLINE static Shorts odd_bytes(Words x) { return Shorts(x) >> 8; }
  TOVRIN_INLINE static Ints low_halves(Words x) { return Ints(x << 16) >> 16; }
  TOVRIN_INLINE static Ints high_halves(Words x) { return Ints(x) >> 16; }

  // Bytes `low` and `high` of each lane, sign-extended to its halves.
  TOVRIN_INLINE static Words byte_pair(Words x, size_t low, size_t high) {
    return Words(even_bytes((x >> (8 * low) & 0xffU) | (x >> (8 * high) << 16)));
  }

  // To each 16-bit half of `sums`, adds the products of its two bytes of codes, below 128, and signed inputs. Wraps.
  TOVRIN_INLINE static Words add_products(Words sums, Words codes, Words inputs) {
    const auto even = UnsignedShorts(Shorts(codes & 0x00ff00ffU) * even_bytes(inputs));
    return in_order(Words(UnsignedShorts(sums) + even + UnsignedShorts(odd_bytes(codes) * odd_bytes(inputs))));
  }

  // To each lane of `sums`, adds the products of its four signed bytes of codes and inputs. No input is -128.
  TOVRIN_INLINE static Words add_signed_products(Words sums, Words codes, Words inputs) {
    const auto pairs = Words(even_bytes(codes) * even_bytes(inputs) + odd_bytes(codes) * odd_bytes(inputs));
    return in_order(sums + Words(low_halves(pairs) + high_halves(pairs)));
  }

  // In each lane, the sum of the products of its signed 16-bit halves.
  TOVRIN_INLINE static Ints multiply_pairs(Words a, Words b) {
    return low_halves(a) * low_halves(b) + high_halves(a) * high_halves(b);
  }

  // Returns `x`, and keeps the compiler from regrouping a chain of integer additions into a tree, which would spill.
  template <typename Vector>
  TOVRIN_INLINE static Vector in_order(Vector x) {
#if defined(__x86_64__)
    asm volatile("" : "+x"(x));
#elif defined(__aarch64__)
    asm volatile("" : "+w"(x));
#endif
    return x;
  }
};

}  // namespace

constinit const Kernels kPortableKernels = AllKernels<Portable>::kKernels;

}  // namespace tovrin::cpu
