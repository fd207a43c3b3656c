// Rows of fp32 times tiles of floats: the loop behind float weights and both products of attention.
#pragma once

#include "backends/cpu/loops/vectors.h"

namespace tovrin::cpu {

// out[row][16 * tile + lane] = the sum over k of a[row][k] * tiles[tile][k][lane], added up in the order of k.
struct FloatProduct {
  const float* a;
  size_t a_stride;
  size_t rows;
  const std::byte* tiles;
  size_t tile_stride;
  size_t tile_count;
  size_t depth;
  float* out;
  size_t out_stride;
  bool resume;  // start from `out` instead of zero
};

// Q8_0 stands for its codes alone, and serves attention's values, whose scales are folded into `a`.
template <class Simd, WeightFormat kFormat>
struct FloatLoops {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  static constexpr size_t kElementBytes = kFormat == WeightFormat::F32 ? 4 : kFormat == WeightFormat::Q8_0 ? 1 : 2;
  static constexpr size_t kStepBytes = kTileRows * kElementBytes;
  static constexpr size_t kPrefetchBytes = 1024;  // tuned on Zen 3

  TOVRIN_INLINE static Floats load_elements(const std::byte* from) {
    if constexpr (kFormat == WeightFormat::F32) return V::load(from);
    if constexpr (kFormat == WeightFormat::F16) return Simd::load_halves(from);
    if constexpr (kFormat == WeightFormat::Q8_0) return V::to_floats(Simd::load_bytes(from));
    return Simd::load_bfloats(from);
  }

  // Where a multiplication can take one lane of a vector, a single load of `a` serves kLanes steps.
  template <size_t kRows, size_t kVectors>
  TOVRIN_INLINE static void add_steps_by_lane(const FloatProduct& p, const float* a, const std::byte* tiles,
                                              Floats (&sums)[kRows][kVectors]) {
    Floats x[kRows];
    TOVRIN_UNROLL
    for (size_t r = 0; r < kRows; ++r) x[r] = V::load(a + r * p.a_stride);
    V::for_each_lane([&]<int kLane>() TOVRIN_INLINE_LAMBDA {
      TOVRIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const std::byte* step = tiles + v / V::kPerTile * p.tile_stride + kLane * kStepBytes;
        if (v % V::kPerTile == 0 && kLane * kStepBytes % 64 == 0) __builtin_prefetch(step + kPrefetchBytes);
        const Floats b = load_elements(step + v % V::kPerTile * V::kLanes * kElementBytes);
        TOVRIN_UNROLL
        for (size_t r = 0; r < kRows; ++r) Simd::template add_lane_product<kLane>(sums[r][v], b, x[r]);
      }
    });
  }

  template <size_t kRows, size_t kTiles>
  [[gnu::noinline]] static void multiply_block(const FloatProduct& p, size_t row, size_t tile) {
    constexpr size_t kVectors = kTiles * V::kPerTile;
    const float* a = p.a + row * p.a_stride;
    const std::byte* tiles = p.tiles + tile * p.tile_stride;
    float* out = p.out + row * p.out_stride + tile * kTileRows;
    const size_t out_stride = p.out_stride;

    Floats sums[kRows][kVectors];
    TOVRIN_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      TOVRIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v)
        sums[r][v] = p.resume ? V::load(out + r * out_stride + v * V::kLanes) : Floats{};
    }
    size_t k = 0;
    if constexpr (requires { Simd::kMultipliesByLane; }) {
      for (; k + V::kLanes <= p.depth; k += V::kLanes) add_steps_by_lane(p, a + k, tiles + k * kStepBytes, sums);
    }
    for (; k < p.depth; ++k) {
      if constexpr (kRows == Simd::kFloatRows && kTiles > 1)
        __builtin_prefetch(a + kRows * (p.a_stride + k));  // next rows
      Floats b[kVectors];
      TOVRIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const std::byte* step = tiles + v / V::kPerTile * p.tile_stride + k * kStepBytes;
        if (v % V::kPerTile == 0 && (kTiles == 1 || row == 0)) __builtin_prefetch(step + kPrefetchBytes);
        b[v] = load_elements(step + v % V::kPerTile * V::kLanes * kElementBytes);
      }
      TOVRIN_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        const Floats x = V::splat(a[r * p.a_stride + k]);
        TOVRIN_UNROLL
        for (size_t v = 0; v < kVectors; ++v) sums[r][v] = Simd::multiply_add(x, b[v], sums[r][v]);
      }
    }
    TOVRIN_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      TOVRIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) V::store(out + r * out_stride + v * V::kLanes, sums[r][v]);
    }
  }

  static void multiply(const FloatProduct& p) {
    for (size_t row = 0; row < p.rows; row += Simd::kFloatRows) {
      V::template with_constant<Simd::kFloatRows>(V::least(Simd::kFloatRows, p.rows - row), [&]<size_t kRows>() {
        // Fewer rows take more tiles, to keep enough independent sums in flight.
        constexpr size_t kSums = Simd::kFloatRows * (V::kPerTile == 1 ? 2 : 1);
        constexpr size_t kTiles = kRows * 4 <= kSums ? 4 : kRows * 3 <= kSums || V::kPerTile == 1 ? 2 : 1;
        size_t tile = 0;
        if constexpr (V::kPerTile == 1) {  // which has the registers for three, and would wait on one alone
          if (p.tile_count % 2 == 1 && p.tile_count > 1) tile = 3;
          if (tile > 0) multiply_block<kRows, 3>(p, row, 0);
        }
        for (; tile + kTiles <= p.tile_count; tile += kTiles) multiply_block<kRows, kTiles>(p, row, tile);
        if constexpr (kTiles > 2) {
          for (; tile + 2 <= p.tile_count; tile += 2) multiply_block<kRows, 2>(p, row, tile);
        }
        for (; tile < p.tile_count; ++tile) multiply_block<kRows, 1>(p, row, tile);
      });
    }
  }

  // The rest makes this the kernel for float weights.

  static size_t input_bytes(size_t tokens, size_t columns) {
    return (columns + kChunkColumns - 1) / kChunkColumns * tokens * kChunkColumns * sizeof(float);
  }

  static float* input_chunk(const MatmulInput& input, size_t column, size_t token) {
    return reinterpret_cast<float*>(input.data) + column * input.tokens + token * kChunkColumns;
  }

  static void prepare(const float* row, size_t token, const MatmulInput& input) {
    for (size_t column = 0; column < input.columns; column += kChunkColumns) {
      const size_t count = V::least(kChunkColumns, input.columns - column);
      std::memcpy(input_chunk(input, column, token), row + column, count * sizeof(float));
    }
  }

  static void multiply_weights(const MatmulTask& task) {
    for (size_t column = 0; column < task.input.columns; column += kChunkColumns) {
      multiply({.a = input_chunk(task.input, column, task.first_token),
                .a_stride = kChunkColumns,
                .rows = task.tokens,
                .tiles = task.tiles + column * kStepBytes,
                .tile_stride = task.tile_stride,
                .tile_count = task.tile_count,
                .depth = V::least(kChunkColumns, task.input.columns - column),
                .out = task.sums,
                .out_stride = kTaskRows,
                .resume = column > 0});
    }
  }

  static constexpr FormatKernels kKernels{.format = kFormat,
                                          .input_bytes = input_bytes,
                                          .prepare = prepare,
                                          .multiply_few = multiply_weights,
                                          .multiply_many = multiply_weights};
};

}  // namespace tovrin::cpu
