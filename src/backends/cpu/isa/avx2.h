// The primitives for AVX2 with FMA and F16C. portable.h says what each one does.
#pragma once

#include <immintrin.h>

#include "backends/cpu/loops/vectors.h"

namespace tovrin::cpu {

// `Local` is a type of the file that compiles these, and gives each instruction set its own copy.
template <class Local>
struct Avx2Primitives {
  static constexpr size_t kLanes = 8;
  static constexpr size_t kFloatRows = 6;
  static constexpr size_t kQuantizedRows = 4;
  static constexpr size_t kQuantizedVectors = 2;
  static constexpr bool kSignedDots = false;
  static constexpr bool kWideSums = false;

  using Floats = float __attribute__((vector_size(32)));
  using Words = uint32_t __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));

  TOVRIN_INLINE static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

  template <typename Vector, typename Combine>
  TOVRIN_INLINE static Vector fold(Vector x, const Combine& combine) {
    x = combine(x, __builtin_shufflevector(x, x, 4, 5, 6, 7, 0, 1, 2, 3));
    x = combine(x, __builtin_shufflevector(x, x, 2, 3, 0, 1, 6, 7, 4, 5));
    return combine(x, __builtin_shufflevector(x, x, 1, 0, 3, 2, 5, 4, 7, 6));
  }

  // The float form is a pure load. On Zen, vpbroadcastd takes an arithmetic pipe as well.
  TOVRIN_INLINE static Words broadcast(const void* from) {
    float word = 0;
    std::memcpy(&word, from, sizeof word);
    return Words(_mm256_set1_ps(word));
  }

  TOVRIN_INLINE static Ints load_bytes(const void* from) {
    return Ints(_mm256_cvtepi8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(from))));
  }

  TOVRIN_INLINE static Floats load_bfloats(const void* from) {
    return Floats(Words(_mm256_cvtepu16_epi32(_mm_loadu_si128(static_cast<const __m128i*>(from)))) << 16);
  }

  TOVRIN_INLINE static Floats load_halves(const void* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from)));
  }

  TOVRIN_INLINE static void store_halves(uint16_t* to, Floats x) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
  }

  TOVRIN_INLINE static void round_32_to_bytes(const float* x, float factor, int8_t* out) {
    const auto round = [&](size_t at) { return _mm256_cvtps_epi32(_mm256_loadu_ps(x + at) * factor); };
    const __m256i bytes =
        _mm256_packs_epi16(_mm256_packs_epi32(round(0), round(8)), _mm256_packs_epi32(round(16), round(24)));
    const __m256i ordered = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), ordered);
  }

  TOVRIN_INLINE static Words byte_pair(Words x, size_t low, size_t high) {
    constexpr Words kLaneStarts = {0, 0x04040404, 0x08080808, 0x0c0c0c0c, 0, 0x04040404, 0x08080808, 0x0c0c0c0c};
    const Words to_high_bytes = kLaneStarts + static_cast<uint32_t>(low << 8 | high << 24);
    return Words(_mm256_srai_epi16(_mm256_shuffle_epi8(__m256i(x), __m256i(to_high_bytes)), 8));
  }

  TOVRIN_INLINE static Words translate(const ByteTable& table, Words x) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table.bytes));
    return Words(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes), __m256i(x)));
  }

  // For a word of indices in each lane. Loads limit this, so they are loaded together and taken apart in a general
  // register. On Zen 3 that is twice as fast as vpgatherdd.
  template <typename Index>
  TOVRIN_INLINE static void look_up_word(const uint32_t* table, const void* indices,
                                         Words (&entries)[4 / sizeof(Index)]) {
    using Four = uint32_t __attribute__((vector_size(16)));
    constexpr size_t kCount = 4 / sizeof(Index);
    Four halves[2][kCount];
    TOVRIN_UNROLL
    for (size_t lane = 0; lane < kLanes; ++lane) {
      uint32_t word = 0;
      std::memcpy(&word, static_cast<const std::byte*>(indices) + 4 * lane, sizeof word);
      const auto take = [&](size_t i, uint32_t index) TOVRIN_INLINE_LAMBDA {
        Four& four = halves[lane / 4][i];
        if (lane % 4 == 0) {
          four = Four{table[index]};
        } else {
          four[lane % 4] = table[index];
        }
        asm("" : "+x"(four));
      };
      if constexpr (kCount == 4) {
        asm("" : "+Q"(word));
        take(0, word & 255);
        take(1, word >> 8 & 255);
        word >>= 16;
      }
      asm("" : "+r"(word));
      take(kCount - 2, static_cast<Index>(word));
      take(kCount - 1, word >> 8 * sizeof(Index));
    }
    TOVRIN_UNROLL
    for (size_t i = 0; i < kCount; ++i) {
      entries[i] = Words(_mm256_set_m128i(__m128i(halves[1][i]), __m128i(halves[0][i])));
    }
  }

  template <typename Index>
  TOVRIN_INLINE static void look_up(const auto& book, const void* from, Words (&entries)[4]) {
    TOVRIN_UNROLL
    for (size_t word = 0; word < sizeof(Index); ++word) {
      Words found[4 / sizeof(Index)];
      look_up_word<Index>(book.entries, static_cast<const std::byte*>(from) + word * sizeof(Words), found);
      TOVRIN_UNROLL
      for (size_t i = 0; i < 4 / sizeof(Index); ++i) entries[i * sizeof(Index) + word] = found[i];
    }
  }

  TOVRIN_INLINE static Words add_products(Words sums, Words codes, Words inputs) {
    return in_order(Words(_mm256_add_epi16(__m256i(sums), _mm256_maddubs_epi16(__m256i(codes), __m256i(inputs)))));
  }

  // The two halves of add_products. Zen 3 shares out its pipes better if multiplications come in pairs. In assembly,
  // since GCC would copy registers around in_order.
  TOVRIN_INLINE static Words products(Words codes, Words inputs) {
    Words result;
    asm volatile("vpmaddubsw %2, %1, %0" : "=x"(result) : "x"(codes), "x"(inputs));
    return result;
  }

  TOVRIN_INLINE static Words add_halves(Words sums, Words more) {
    Words result;
    asm volatile("vpaddw %2, %1, %0" : "=x"(result) : "x"(sums), "x"(more));
    return result;
  }

  // vpmaddubsw wants one side unsigned, so the codes' signs move to the inputs.
  TOVRIN_INLINE static Words add_signed_products(Words sums, Words codes, Words inputs) {
    const __m256i pairs =
        _mm256_maddubs_epi16(_mm256_abs_epi8(__m256i(codes)), _mm256_sign_epi8(__m256i(inputs), __m256i(codes)));
    return in_order(sums + Words(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))));
  }

  TOVRIN_INLINE static Ints multiply_pairs(Words a, Words b) { return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b))); }

  TOVRIN_INLINE static Ints scale_sums(Words sums, Words scales) { return multiply_pairs(sums, scales); }

  template <typename Vector>
  TOVRIN_INLINE static Vector in_order(Vector x) {
    asm volatile("" : "+x"(x));
    return x;
  }
};

}  // namespace tovrin::cpu
