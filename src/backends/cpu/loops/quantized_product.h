// 8-bit activations times tiles of quantised weights.
#pragma once

#include "backends/cpu/formats/tile_format.h"
#include "backends/cpu/loops/quantized_input.h"

namespace tovrin::cpu {

template <class Simd, class Format>
struct QuantizedLoops {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Words = typename Simd::Words;
  using Ints = typename Simd::Ints;
  using Input = QuantizedInput<Simd, Format>;
  using InputBlock = typename Input::Block;
  using Packed = PackedBlock<Simd, Format>;
  static constexpr size_t kPerTile = V::kPerTile;
  static constexpr size_t kGroups = Input::kGroups;
  static constexpr size_t kGroupQuads = Format::kGroupWeights / 4;
  static constexpr size_t kChunkBlocks = Input::kChunkBlocks;
  static constexpr size_t kPrefetchBytes = kGroups == 1 ? 512 : 1024;  // tuned on Zen 3

  // The same block of several tiles, expanded in registers as it is used.
  template <size_t kTiles>
  struct PackedWeights {
    static constexpr size_t kVectors = kTiles * kPerTile;
    const std::byte* data;
    size_t tile_stride;

    TOVRIN_INLINE Packed rows(size_t v) const { return {data + v / kPerTile * tile_stride, v % kPerTile}; }
    TOVRIN_INLINE Floats half(size_t index, size_t v) const { return rows(v).half(index); }
    TOVRIN_INLINE Words codes(size_t quad, size_t v) const { return Format::codes(rows(v), quad); }
    TOVRIN_INLINE Words scales(size_t group, size_t v) const { return Format::scales(rows(v), group); }
    TOVRIN_INLINE Words minimums(size_t pair, size_t v) const { return Format::minimums(rows(v), pair); }

    // One line from each tile in turn: requests that come in bursts get less of the memory's bandwidth.
    TOVRIN_INLINE void prefetch(size_t quad) const {
      if constexpr (kSanitized) return;
      constexpr size_t kLines = (Packed::kBytes + 63) / 64;
      constexpr size_t kQuads = kGroups * kGroupQuads;
      TOVRIN_UNROLL
      for (size_t line = quad * kLines / kQuads; line < (quad + 1) * kLines / kQuads; ++line) {
        TOVRIN_UNROLL
        for (size_t tile = 0; tile < kTiles; ++tile)
          __builtin_prefetch(data + tile * tile_stride + kPrefetchBytes + line * 64);
      }
    }
  };

  // The same block, expanded once for many tokens.
  struct ExpandedWeights {
    static constexpr size_t kVectors = kPerTile;
    Words all_codes[kGroups * kGroupQuads][kPerTile];
    Floats halves[Format::kLayout.halves][kPerTile];
    Words all_scales[kGroups][kPerTile];
    Words all_minimums[Format::kHasMinimums ? kGroups / 2 : 1][kPerTile];

    TOVRIN_INLINE Floats half(size_t index, size_t v) const { return halves[index][v]; }
    TOVRIN_INLINE Words codes(size_t quad, size_t v) const { return all_codes[quad][v]; }
    TOVRIN_INLINE Words scales(size_t group, size_t v) const { return all_scales[group][v]; }
    TOVRIN_INLINE Words minimums(size_t pair, size_t v) const { return all_minimums[pair][v]; }
    TOVRIN_INLINE void prefetch(size_t /*quad*/) const {}

    [[gnu::noinline]] void expand(const PackedWeights<1> packed) {
      for (size_t v = 0; v < kPerTile; ++v) {
        for (size_t index = 0; index < Format::kLayout.halves; ++index) halves[index][v] = packed.half(index, v);
        TOVRIN_UNROLL
        for (size_t group = 0; group < kGroups; ++group) {
          TOVRIN_UNROLL
          for (size_t q = 0; q < kGroupQuads; ++q)
            all_codes[group * kGroupQuads + q][v] = packed.codes(group * kGroupQuads + q, v);
          if constexpr (kGroups > 1) all_scales[group][v] = packed.scales(group, v);
          if constexpr (Format::kHasMinimums) {
            if (group % 2 == 0) all_minimums[group / 2][v] = packed.minimums(group / 2, v);
          }
        }
      }
    }
  };

  // One group's products for each token: two 16-bit sums in a lane, or one of 32 bits if the codes are signed.
  template <size_t kTokens, size_t kVectors>
  TOVRIN_INLINE static void sum_group(const auto& weights, const InputBlock* x, size_t group,
                                      Words (&sums)[kTokens][kVectors]) {
    TOVRIN_UNROLL
    for (size_t q = 0; q < kGroupQuads; ++q) {
      const size_t quad = group * kGroupQuads + q;
      weights.prefetch(quad);
      Words codes[kVectors];
      TOVRIN_UNROLL
      for (size_t t = 0; t < kTokens; ++t) {
        const InputBlock& block = x[t * kChunkBlocks];
        const Words inputs = Simd::broadcast(block.codes + 4 * quad);
        const Words start = q == 0 && Format::kZero != 0 ? Simd::broadcast(block.terms + 2 * group) : Words{};
        TOVRIN_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          if (t == 0) codes[v] = weights.codes(quad, v);
          const Words sum = q == 0 ? start : sums[t][v];
          sums[t][v] = Format::kSignedCodes ? Simd::add_signed_products(sum, codes[v], inputs)
                                            : Simd::add_products(sum, codes[v], inputs);
        }
      }
      if constexpr (kVectors > kPerTile) V::forget_memory();
    }
  }

  // Adds one block's products to `totals`, which is [token][kTaskRows]. Every kernel of the format ends up here, which
  // is why they agree to the bit.
  template <size_t kTokens, bool kUnrollGroups, class Weights>
  TOVRIN_INLINE static void add_block(const Weights& weights, const InputBlock* x, float* totals) {
    constexpr size_t kVectors = Weights::kVectors;
    V::forget_memory();
    const auto add_to_total = [&](size_t t, size_t v, Floats a, Floats b) __attribute__((always_inline)) {
      float* total = totals + t * kTaskRows + v * V::kLanes;
      V::store(total, Simd::multiply_add(a, b, V::load(total)));
    };
    Words sums[kTokens][kVectors];

    if constexpr (kGroups == 1) {
      sum_group(weights, x, 0, sums);
      Floats d[kVectors];
      TOVRIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) d[v] = weights.half(0, v);
      TOVRIN_UNROLL
      for (size_t t = 0; t < kTokens; ++t) {
        const InputBlock& block = x[t * kChunkBlocks];
        const Words scale = Simd::broadcast(&block.scale);
        TOVRIN_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          if constexpr (Input::kIntegerScale) {
            add_to_total(t, v, V::to_floats(Simd::multiply_pairs(sums[t][v], scale)), d[v]);
          } else {
            add_to_total(t, v, V::to_floats(Ints(sums[t][v])), d[v] * Floats(scale));
          }
        }
      }
    } else {
      Ints scaled[kTokens][kVectors] = {};
      const auto add_group = [&](size_t group) __attribute__((always_inline)) {
        sum_group(weights, x, group, sums);
        TOVRIN_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          const Words scales = weights.scales(group, v);
          TOVRIN_UNROLL
          for (size_t t = 0; t < kTokens; ++t)
            scaled[t][v] = Simd::in_order(scaled[t][v] + Simd::multiply_pairs(sums[t][v], scales));
        }
      };
      if constexpr (kUnrollGroups) {
        TOVRIN_UNROLL
        for (size_t group = 0; group < kGroups; ++group) add_group(group);
      } else {
#pragma GCC unroll 1
        for (size_t group = 0; group < kGroups; ++group) add_group(group);
      }

      TOVRIN_UNROLL
      for (size_t t = 0; t < kTokens; ++t) {
        const InputBlock& block = x[t * kChunkBlocks];
        TOVRIN_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          Floats sum = V::to_floats(scaled[t][v]) * weights.half(0, v);
          if constexpr (Format::kHasMinimums) {
            Ints offsets{};
            TOVRIN_UNROLL
            for (size_t pair = 0; pair < kGroups / 2; ++pair) {
              offsets += Simd::multiply_pairs(weights.minimums(pair, v), Simd::broadcast(block.terms + 2 * pair));
            }
            sum = Simd::multiply_add(-V::to_floats(offsets), weights.half(1, v), sum);
          }
          add_to_total(t, v, sum, V::splat(block.scale));
        }
      }
    }
  }

  static void clear_sums(const MatmulTask& task) { std::memset(task.sums, 0, task.tokens * kTaskRows * sizeof(float)); }

  static void apply_row_scales(const MatmulTask& task) {
    for (size_t t = 0; t < task.tokens; ++t) {
      const float scale = Input::row_scale(task.input, task.first_token + t);
      float* sums = task.sums + t * kTaskRows;
      for (size_t at = 0; at < kTaskRows; at += V::kLanes) V::store(sums + at, V::load(sums + at) * scale);
    }
  }

  template <size_t kTokens, size_t kTiles>
  [[gnu::noinline]] static void stream_tiles(const MatmulTask& task, size_t tile) {
    const MatmulInput input = task.input;
    const size_t tile_stride = task.tile_stride;
    const std::byte* weights = task.tiles + tile * task.tile_stride;
    float* totals = task.sums + tile * kTileRows;
    const InputBlock* first = Input::chunk(input, 0, task.first_token);
    for (size_t b = 0; b < input.columns / Format::kBlockWeights; ++b) {
      const InputBlock* x = first + b / kChunkBlocks * input.tokens * kChunkBlocks + b % kChunkBlocks;
      add_block<kTokens, !kSanitized>(PackedWeights<kTiles>{weights + b * Packed::kBytes, tile_stride}, x, totals);
    }
  }

  static void multiply_few(const MatmulTask& task) {
    clear_sums(task);
    V::template with_constant<kFewTokens>(task.tokens, [&]<size_t kTokens>() {
      constexpr size_t kTiles = kTokens < Simd::kQuantizedRows ? Simd::kQuantizedRows / kTokens : 1;
      size_t tile = 0;
      for (; tile + kTiles <= task.tile_count; tile += kTiles) stream_tiles<kTokens, kTiles>(task, tile);
      for (; tile < task.tile_count; ++tile) stream_tiles<kTokens, 1>(task, tile);
    });
    apply_row_scales(task);
  }

  using Panel = ExpandedWeights[kTaskTiles][kChunkBlocks];

  template <size_t kTokens>
  [[gnu::noinline]] static void multiply_panel(const Panel& panel, size_t tiles, size_t blocks, const InputBlock* x,
                                               float* totals) {
    for (size_t tile = 0; tile < tiles; ++tile) {
#pragma GCC unroll 1
      for (size_t b = 0; b < blocks; ++b) add_block<kTokens, false>(panel[tile][b], x + b, totals + tile * kTileRows);
    }
  }

  static void multiply_many(const MatmulTask& task) {
    constexpr size_t kStep = Simd::kQuantizedRows;
    clear_sums(task);
    Panel panel;
    const size_t row_blocks = task.input.columns / Format::kBlockWeights;
    for (size_t first_block = 0; first_block < row_blocks; first_block += kChunkBlocks) {
      const size_t blocks = V::least(kChunkBlocks, row_blocks - first_block);
      for (size_t tile = 0; tile < task.tile_count; ++tile) {
        for (size_t b = 0; b < blocks; ++b) {
          panel[tile][b].expand({task.tiles + tile * task.tile_stride + (first_block + b) * Packed::kBytes, 0});
        }
      }

      // The next chunk's weights are fetched a few lines at a time, while this one is multiplied.
      constexpr size_t kChunkBytes = kChunkBlocks * Packed::kBytes;
      const std::byte* next = task.tiles + (first_block + kChunkBlocks) * Packed::kBytes;
      const size_t bytes_a_step = kChunkBytes * kStep / task.tokens + 1;
      size_t fetched = 0;

      const InputBlock* x = Input::chunk(task.input, first_block / kChunkBlocks, task.first_token);
      for (size_t t = 0; t < task.tokens; t += kStep) {
        for (; fetched < V::least((t / kStep + 1) * bytes_a_step, kChunkBytes); fetched += 64) {
          for (size_t tile = 0; tile < task.tile_count; ++tile)
            __builtin_prefetch(next + tile * task.tile_stride + fetched, 0, 2);
        }
        V::template with_constant<kStep>(V::least(kStep, task.tokens - t), [&]<size_t kTokens>() {
          multiply_panel<kTokens>(panel, task.tile_count, blocks, x + t * kChunkBlocks, task.sums + t * kTaskRows);
        });
      }
    }
    apply_row_scales(task);
  }

  static constexpr FormatKernels kKernels{.format = Format::kFormat,
                                          .layout = Format::kLayout,
                                          .input_bytes = Input::bytes,
                                          .prepare = Input::prepare,
                                          .multiply_few = multiply_few,
                                          .multiply_many = multiply_many};
};

}  // namespace tovrin::cpu
