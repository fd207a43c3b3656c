// The primitives for AVX-512 F, BW, DQ and VL. portable.h says what each one does, and avx2.h why there is a `Local`.
#pragma once

#include "backends/cpu/isa/avx2.h"

namespace tovrin::cpu {

template <class Local>
struct Avx512Primitives {
  using HalfWidth = Avx2Primitives<Local>;

  static constexpr size_t kLanes = 16;
  static constexpr bool kSignedDots = false;
  static constexpr bool kWideSums = false;
  static constexpr size_t kFloatRows = 8;
  static constexpr size_t kQuantizedRows = 6;
  static constexpr size_t kQuantizedVectors = 2;

  using Floats = float __attribute__((vector_size(64)));
  using Words = uint32_t __attribute__((vector_size(64)));
  using Ints = int32_t __attribute__((vector_size(64)));

  // The byte shuffle's index of each lane's first byte, in all four of its bytes.
  static constexpr Words kLaneStarts = Words{0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12} * 0x01010101U;

  TOVRIN_INLINE static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

  template <typename Vector, typename Combine>
  TOVRIN_INLINE static Vector fold(Vector x, const Combine& combine) {
    x = combine(x, __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7));
    x = combine(x, __builtin_shufflevector(x, x, 4, 5, 6, 7, 0, 1, 2, 3, 12, 13, 14, 15, 8, 9, 10, 11));
    x = combine(x, __builtin_shufflevector(x, x, 2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13));
    return combine(x, __builtin_shufflevector(x, x, 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14));
  }

  TOVRIN_INLINE static Words broadcast(const void* from) {
    float word = 0;
    std::memcpy(&word, from, sizeof word);
    return Words(_mm512_set1_ps(word));
  }

  TOVRIN_INLINE static Ints load_bytes(const void* from) {
    return Ints(_mm512_cvtepi8_epi32(_mm_loadu_si128(static_cast<const __m128i*>(from))));
  }

  TOVRIN_INLINE static Floats load_bfloats(const void* from) {
    return Floats(Words(_mm512_cvtepu16_epi32(_mm256_loadu_si256(static_cast<const __m256i*>(from)))) << 16);
  }

  TOVRIN_INLINE static Floats load_halves(const void* from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(static_cast<const __m256i*>(from)));
  }

  TOVRIN_INLINE static void store_halves(uint16_t* to, Floats x) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
  }

  TOVRIN_INLINE static void round_32_to_bytes(const float* x, float factor, int8_t* out) {
    TOVRIN_UNROLL
    for (size_t at = 0; at < 32; at += kLanes) {
      const __m128i bytes = _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(_mm512_loadu_ps(x + at) * factor));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out + at), bytes);
    }
  }

  TOVRIN_INLINE static Words byte_pair(Words x, size_t low, size_t high) {
    const Words to_high_bytes = kLaneStarts + static_cast<uint32_t>(low << 8 | high << 24);
    return Words(_mm512_srai_epi16(_mm512_shuffle_epi8(__m512i(x), __m512i(to_high_bytes)), 8));
  }

  TOVRIN_INLINE static Words translate(const ByteTable& table, Words x) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table.bytes));
    return Words(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(bytes), __m512i(x)));
  }

  // Each 16-bit index becomes that one of kCount entries. A permutation covers 64, and leaves masked-out indices alone.
  // Loads limit this, so two vectors share them.
  template <size_t kCount>
  TOVRIN_INLINE static void permute(const uint16_t* table, const __m512i (&indices)[2], __m512i (&found)[2]) {
    __m512i upper[2];
    if constexpr (kCount > 128) {
      permute<kCount / 2>(table, indices, found);
      permute<kCount / 2>(table + kCount / 2, indices, upper);
    }
    TOVRIN_UNROLL
    for (size_t i = 0; i < 2; ++i) {
      const __mmask32 is_upper = _mm512_test_epi16_mask(indices[i], _mm512_set1_epi16(kCount / 2));
      if constexpr (kCount > 128) {
        found[i] = _mm512_mask_blend_epi16(is_upper, found[i], upper[i]);
      } else {
        const auto part = [&](size_t at) TOVRIN_INLINE_LAMBDA { return _mm512_load_si512(table + at); };
        found[i] = _mm512_mask2_permutex2var_epi16(part(0), indices[i], _knot_mask32(is_upper), part(32));
        found[i] = in_order(_mm512_mask2_permutex2var_epi16(part(64), found[i], is_upper, part(96)));
      }
    }
  }

  // From the folded entry in one half of each lane.
  template <class Book>
  TOVRIN_INLINE static Words unfold(__m512i pairs, size_t half) {
    const __m512i twice = _mm512_shuffle_epi8(pairs, __m512i(kLaneStarts + (half == 0 ? 0x01000100U : 0x03020302U)));
    return Words(_mm512_srlv_epi16(twice, _mm512_set1_epi32(Book::kFoldShift << 16))) & Book::kLevelBits;
  }

  // On Zen 5, permutations are twice as fast as a load for each lane up to 512 entries, and slower from 2048. Gathers
  // are microcoded on Zen 4, and slowed by the Downfall mitigation on Ice Lake and Tiger Lake.
  template <typename Index, class Book>
  TOVRIN_INLINE static void look_up(const Book& book, const void* from, Words (&entries)[4]) {
    const auto* bytes = static_cast<const std::byte*>(from);
    if constexpr (Book::kIsFolded) {
      const __m512i first = _mm512_loadu_si512(bytes);
      const __m512i second = sizeof(Index) == 1 ? _mm512_srli_epi16(first, 8) : _mm512_loadu_si512(bytes + 64);
      __m512i pairs[2];
      permute<Book::kCount>(book.folded, {first, second}, pairs);
      TOVRIN_UNROLL
      for (size_t i = 0; i < 4; ++i) entries[i] = unfold<Book>(pairs[i % 2], i / 2);
    } else {
      static_assert(sizeof(Index) == 2);
      TOVRIN_UNROLL
      for (size_t odd = 0; odd < 2; ++odd) {
        typename HalfWidth::Words low[2];
        typename HalfWidth::Words high[2];
        HalfWidth::template look_up_word<Index>(book.entries, bytes + 64 * odd, low);
        HalfWidth::template look_up_word<Index>(book.entries, bytes + 64 * odd + 32, high);
        TOVRIN_UNROLL
        for (size_t i = 0; i < 2; ++i) {
          entries[2 * i + odd] =
              Words(_mm512_inserti64x4(_mm512_castsi256_si512(__m256i(low[i])), __m256i(high[i]), 1));
        }
      }
    }
  }

  TOVRIN_INLINE static Words add_products(Words sums, Words codes, Words inputs) {
    return in_order(Words(_mm512_add_epi16(__m512i(sums), _mm512_maddubs_epi16(__m512i(codes), __m512i(inputs)))));
  }

  // There is no vpsignb at this width.
  TOVRIN_INLINE static Words add_signed_products(Words sums, Words codes, Words inputs) {
    const auto x = __m512i(inputs);
    const __m512i with_signs = _mm512_mask_sub_epi8(x, _mm512_movepi8_mask(__m512i(codes)), _mm512_setzero_si512(), x);
    const __m512i pairs = _mm512_maddubs_epi16(_mm512_abs_epi8(__m512i(codes)), with_signs);
    return in_order(sums + Words(_mm512_madd_epi16(pairs, _mm512_set1_epi16(1))));
  }

  TOVRIN_INLINE static Ints multiply_pairs(Words a, Words b) { return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b))); }
  TOVRIN_INLINE static Ints scale_sums(Words sums, Words scales) { return multiply_pairs(sums, scales); }

  template <typename Vector>
  TOVRIN_INLINE static Vector in_order(Vector x) {
    asm volatile("" : "+v"(x));
    return x;
  }
};

}  // namespace tovrin::cpu
