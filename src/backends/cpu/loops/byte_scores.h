// Attention's scores for keys in Q8_0. Queries become 16-bit codes, so that a block's products add up exactly in
// integers, two to an instruction. That rounds a query 256 times more finely than the keys.
#pragma once

#include "backends/cpu/loops/vectors.h"

namespace tovrin::cpu {

template <class Simd>
struct ByteScores {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Words = typename Simd::Words;
  using Ints = typename Simd::Ints;
  // GCC ignores a size that depends on a template parameter in `using`.
  typedef int16_t Shorts __attribute__((vector_size(sizeof(Words))));
  typedef uint16_t UnsignedShorts __attribute__((vector_size(sizeof(Words))));
  typedef int16_t Codes __attribute__((vector_size(sizeof(Words) / 2)));
  static constexpr size_t kPrefetchBytes = 2 * sizeof(KeyBlock);

  // Writes the codes of whole blocks, and then their scale, which is NaN if the query is not finite.
  static void prepare(const HeadLayout& head, const float* query, float scale, float* out) {
    constexpr float kGreatestCode = 127 * 256 + 127;  // the most that two signed bytes hold, for DigitScores
    constexpr float kNegligible = 1e-30F;
    Ints bits{};
    V::for_each(head.head_dim, [&](size_t at, size_t lanes) TOVRIN_INLINE_LAMBDA {
      bits = V::greater(bits, V::magnitude_bits(V::load(query + at, lanes)));
    });
    const float greatest = V::nan_unless_below(kInfinity, Floats(V::greatest_in_all_lanes(bits)))[0];
    const float to_codes = greatest > kNegligible ? kGreatestCode / greatest : 0;

    std::memset(out, 0, head.blocks * kCacheBlock * sizeof(int16_t));
    V::for_each(head.head_dim, [&](size_t at, size_t lanes) TOVRIN_INLINE_LAMBDA {
      const Codes codes = __builtin_convertvector(Ints(V::load(query + at, lanes) * to_codes + V::kRounder), Codes);
      std::memcpy(out + at / 2, &codes, sizeof codes);
    });
    out[head.blocks * kCacheBlock / 2] = greatest / kGreatestCode * scale;
  }

  template <size_t kRows>
  TOVRIN_INLINE static void sum_block(const KeyBlock& keys, const float* queries, size_t query_floats,
                                      Ints (&sums)[kRows][V::kPerTile]) {
    const auto add_pair = [&](size_t quad, size_t half) TOVRIN_INLINE_LAMBDA {
      Words pairs[V::kPerTile];
      TOVRIN_UNROLL
      for (size_t v = 0; v < V::kPerTile; ++v) {
        const auto bytes = V::template load<UnsignedShorts>(keys.codes[quad][v * V::kLanes]);
        pairs[v] = Words(Shorts(half == 0 ? bytes << 8 : bytes) >> 8);
      }
      TOVRIN_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        const Words query = Simd::broadcast(queries + r * query_floats + 2 * quad + half);
        TOVRIN_UNROLL
        for (size_t v = 0; v < V::kPerTile; ++v)
          sums[r][v] = Simd::in_order(sums[r][v] + Simd::multiply_pairs(pairs[v], query));
      }
      V::forget_memory();
    };
    __builtin_prefetch(reinterpret_cast<const std::byte*>(&keys) + kPrefetchBytes);
    TOVRIN_NO_UNROLL
    for (size_t quad = 0; quad < kCacheBlock / 4; ++quad) {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(keys.codes[quad]) + kPrefetchBytes);
      add_pair(quad, 0);
      add_pair(quad, 1);
    }
  }

  template <size_t kRows>
  [[gnu::noinline]] static void score_tile(const HeadLayout& head, const float* queries, const KeyBlock* keys,
                                           float* scores) {
    const size_t query_floats = head.query_floats;
    for (size_t block = 0; block < head.blocks; ++block, queries += kCacheBlock / 2) {
      Ints sums[kRows][V::kPerTile] = {};
      sum_block(keys[block], queries, query_floats, sums);
      TOVRIN_UNROLL
      for (size_t v = 0; v < V::kPerTile; ++v) {
        const Floats scales = Simd::load_halves(keys[block].scales + v * V::kLanes);
        TOVRIN_UNROLL
        for (size_t r = 0; r < kRows; ++r) {
          float* score = scores + r * kSegmentKeys + v * V::kLanes;
          V::store(score, Simd::multiply_add(V::to_floats(sums[r][v]), scales, block > 0 ? V::load(score) : Floats{}));
        }
      }
    }
    for (size_t r = 0; r < kRows; ++r, scores += kSegmentKeys) {
      const float scale = queries[r * query_floats];
      for (size_t at = 0; at < kTileRows; at += V::kLanes) V::store(scores + at, V::load(scores + at) * scale);
    }
  }

  // For at most Simd::kFloatRows prepared queries. `scores` is [query][kSegmentKeys].
  static void score(const HeadLayout& head, const float* queries, size_t count, const std::byte* tiles,
                    size_t tile_count, float* scores) {
    V::template with_constant<Simd::kFloatRows>(count, [&]<size_t kRows>() {
      for (size_t tile = 0; tile < tile_count; ++tile) {
        score_tile<kRows>(head, queries, reinterpret_cast<const KeyBlock*>(tiles) + tile * head.blocks,
                          scores + tile * kTileRows);
      }
    });
  }
};

}  // namespace tovrin::cpu
