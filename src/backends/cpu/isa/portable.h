// The primitives in the compiler's generic vectors, which any CPU runs. This file also says what each one does.
#pragma once

#include "backends/cpu/loops/vectors.h"
#include "base/half.h"

namespace tovrin::cpu {

struct Portable {
  static constexpr size_t kLanes = 4;

  // Whether the integer products are those of neon.h instead.
  static constexpr bool kSignedDots = false;

  // Whether add_products gives one 32-bit sum in each lane, or two of 16 bits.
  static constexpr bool kWideSums = false;

  // How many rows of activations meet one tile, or some vectors of quantised weights, at a time: as many as leave
  // their sums in registers.
  static constexpr size_t kFloatRows = 2;
  static constexpr size_t kQuantizedRows = 2;
  static constexpr size_t kQuantizedVectors = 2;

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

  // A signed byte for each lane.
  TOVRIN_INLINE static Ints load_bytes(const void* from) {
    const auto* bytes = static_cast<const int8_t*>(from);
    return Ints{bytes[0], bytes[1], bytes[2], bytes[3]};
  }

  TOVRIN_INLINE static Floats load_bfloats(const void* from) {
    uint64_t four = 0;
    std::memcpy(&four, from, sizeof four);
    using Longs = uint64_t __attribute__((vector_size(16)));
    return Floats(__builtin_shufflevector(Shorts{}, Shorts(Longs{four, 0}), 0, 8, 1, 9, 2, 10, 3, 11));
  }

  TOVRIN_INLINE static Floats load_halves(const void* from) {
    return Vectors<Portable>::high_halves_to_floats(Words(load_bfloats(from)));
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

  // Replaces each byte, which is below 128, by the table's entry for its low four bits.
  [[gnu::noinline]] static Words translate(const ByteTable& table, Words x) {
    uint8_t bytes[sizeof x];
    std::memcpy(bytes, &x, sizeof x);
    for (uint8_t& byte : bytes) byte = table.bytes[byte & 15];
    return Vectors<Portable>::load<Words>(bytes);
  }

  // `entries[i]` gets the Codebook's entries for the lanes' i-th indices. `from` has a vector of four bytes a lane, or
  // two vectors of 16-bit indices: the first and third, then the second and fourth.
  template <typename Index>
  TOVRIN_INLINE static void look_up(const auto& book, const void* from, Words (&entries)[4]) {
    for (size_t i = 0; i < 4; ++i) {
      const auto* vector = static_cast<const std::byte*>(from) + i % sizeof(Index) * sizeof(Words);
      const Words indices = Vectors<Portable>::load<Words>(vector) >> 8 * (i - i % sizeof(Index));
      const auto entry = [&](size_t lane) { return book.entries[static_cast<Index>(indices[lane])]; };
      entries[i] = Words{entry(0), entry(1), entry(2), entry(3)};
    }
  }

  // Adds the products of unsigned bytes of codes and signed ones of inputs to `sums`, which wrap. The products of two
  // neighbours add up to what fits 16 bits.
  TOVRIN_INLINE static Words add_products(Words sums, Words codes, Words inputs) {
    const auto even = UnsignedShorts(Shorts(codes & 0x00ff00ffU) * even_bytes(inputs));
    return in_order(
        Words(UnsignedShorts(sums) + even + UnsignedShorts(Shorts(UnsignedShorts(codes) >> 8) * odd_bytes(inputs))));
  }

  // To each lane of `sums`, adds the products of its four signed bytes of codes and inputs. No input is -128.
  // Needed only without wide sums.
  TOVRIN_INLINE static Words add_signed_products(Words sums, Words codes, Words inputs) {
    const auto pairs = Words(even_bytes(codes) * even_bytes(inputs) + odd_bytes(codes) * odd_bytes(inputs));
    return in_order(sums + Words(low_halves(pairs) + high_halves(pairs)));
  }

  // In each lane, the sum of the products of its signed 16-bit halves.
  TOVRIN_INLINE static Ints multiply_pairs(Words a, Words b) {
    return low_halves(a) * low_halves(b) + high_halves(a) * high_halves(b);
  }

  // The result of add_products times a scale, which is 32 bits wide if the sums are, and otherwise in both halves.
  TOVRIN_INLINE static Ints scale_sums(Words sums, Words scales) { return multiply_pairs(sums, scales); }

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

}  // namespace tovrin::cpu
