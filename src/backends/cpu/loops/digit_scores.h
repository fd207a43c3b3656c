// ByteScores for instruction sets whose dot products take only bytes. A query's 16-bit codes become two signed digits,
// which meet the keys as if they were two tokens. The sums are the same.
#pragma once

#include "backends/cpu/loops/byte_scores.h"

namespace tovrin::cpu {

template <class Simd>
struct DigitScores {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Words = typename Simd::Words;
  using Ints = typename Simd::Ints;
  static constexpr size_t kBlockFloats = kCacheBlock / 2;

  // Each block has its high digits and then its low ones, in the order of a KeyBlock's codes.
  static void prepare(const HeadLayout& head, const float* query, float scale, float* out) {
    ByteScores<Simd>::prepare(head, query, scale, out);
    for (float* block = out; block < out + head.blocks * kBlockFloats; block += kBlockFloats) {
      int16_t codes[kCacheBlock];
      std::memcpy(codes, block, sizeof codes);
      auto* digits = reinterpret_cast<int8_t*>(block);
      for (size_t quad = 0; quad < kCacheBlock; quad += 4) {
        TOVRIN_UNROLL
        for (size_t i = 0; i < 4; ++i) {
          const int code = codes[quad + i % 2 * 2 + i / 2];
          digits[quad + i] = static_cast<int8_t>((code + 128) >> 8);
          digits[kCacheBlock + quad + i] = static_cast<int8_t>(code);
        }
      }
    }
  }

  [[gnu::noinline]] static void score_tile(size_t blocks, const float* query, const KeyBlock* keys, float* out) {
    Floats scores[V::kPerTile] = {};
    for (const KeyBlock* block = keys; block < keys + blocks; ++block, query += kBlockFloats) {
      Ints sums[2][V::kPerTile] = {};
      Simd::template add_dots<kCacheBlock, 4>(
          sums,
          [&](size_t quad, size_t v) TOVRIN_INLINE_LAMBDA {
            if (v == 0)
              __builtin_prefetch(reinterpret_cast<const std::byte*>(block->codes[quad]) +
                                 ByteScores<Simd>::kPrefetchBytes);
            return V::template load<Words>(block->codes[quad][v * V::kLanes]);
          },
          [&](size_t digit)
              TOVRIN_INLINE_LAMBDA { return reinterpret_cast<const int8_t*>(query) + digit * kCacheBlock; });
      TOVRIN_UNROLL
      for (size_t v = 0; v < V::kPerTile; ++v) {
        const Floats scales = Simd::load_halves(block->scales + v * V::kLanes);
        scores[v] = Simd::multiply_add(V::to_floats(sums[0][v] * 256 + sums[1][v]), scales, scores[v]);
      }
    }
    TOVRIN_UNROLL
    for (size_t v = 0; v < V::kPerTile; ++v) V::store(out + v * V::kLanes, scores[v] * *query);
  }

  static void score(const HeadLayout& head, const float* queries, size_t count, const std::byte* tiles,
                    size_t tile_count, float* scores) {
    for (size_t tile = 0; tile < tile_count; ++tile) {
      for (size_t query = 0; query < count; ++query) {
        score_tile(head.blocks, queries + query * head.query_floats,
                   reinterpret_cast<const KeyBlock*>(tiles) + tile * head.blocks,
                   scores + query * kSegmentKeys + tile * kTileRows);
      }
    }
  }
};

}  // namespace tovrin::cpu
