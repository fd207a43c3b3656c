// Float weights times many tokens, for a CPU whose adders run beside its multipliers. Of every three terms, two take
// one multiplication, by Winograd's identity (1968):
//
//   x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1
//
// The last two products belong to one side each, and are added up beforehand. The sums x + w would drown the smaller
// side, so each chunk of a row is first scaled to a length of 1. The error is then a few roundings of the lengths'
// product.
#pragma once

#include "backends/cpu/loops/float_product.h"

namespace tovrin::cpu {

template <class Simd, WeightFormat kFormat>
struct TripleLoops {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Elements = FloatLoops<Simd, kFormat>;
  static_assert(V::kPerTile == 1);

  static constexpr size_t kColumns = TripleChunk::kColumns;
  static constexpr size_t kTiles = 2;
  static constexpr float kLeastSquares = 0x1p-100F;  // keeps a chunk of zeros from dividing by zero

  // A triple's columns are kApart apart, so that whole vectors of an input make triples. A chunk has up to four groups.
  static constexpr size_t kApart = V::kLanes;
  static constexpr size_t kGroupColumns = 3 * kApart;

  struct Panel {
    Floats weights[kColumns][kTiles];
    Floats lengths[kTiles];
    Floats pair_sums[kTiles];
  };

  static TripleChunk* input_chunk(const MatmulInput& input, size_t column, size_t token) {
    return reinterpret_cast<TripleChunk*>(input.data) + column / kColumns * input.tokens + token;
  }

  // Not finite if an element is not, and then neither is any product.
  TOVRIN_INLINE static float length_for(float squares) { return __builtin_sqrtf(squares + kLeastSquares); }

  static void prepare(const float* row, size_t token, const MatmulInput& input) {
    for (size_t column = 0; column < input.columns; column += kColumns) {
      const size_t count = V::least(kColumns, input.columns - column);
      const auto load = [&](size_t at) TOVRIN_INLINE_LAMBDA {
        if (at + V::kLanes <= count) return V::load(row + column + at);
        return at < count ? V::load(row + column + at, count - at) : Floats{};
      };
      Floats squares{};
      for (size_t at = 0; at < count; at += V::kLanes) squares = Simd::multiply_add(load(at), load(at), squares);

      TripleChunk& chunk = *input_chunk(input, column, token);
      chunk.length = length_for(V::sum_of_lanes(squares));
      const float factor = 1 / chunk.length;
      Floats pair_sums{};
      for (size_t group = 0; group < count; group += kGroupColumns) {
        Floats x[3];
        TOVRIN_UNROLL
        for (size_t i = 0; i < 3; ++i)
          V::store(chunk.values + group + i * kApart, x[i] = load(group + i * kApart) * factor);
        pair_sums = Simd::multiply_add(x[0], x[1], pair_sums);
      }
      chunk.pair_sum = V::sum_of_lanes(pair_sums);
    }
  }

  // Fills a tile of the panel from `count` columns at `weights`.
  static void expand(const std::byte* weights, size_t count, size_t tile, Panel& panel) {
    const auto load = [&](size_t column) TOVRIN_INLINE_LAMBDA {
      return column < count ? Elements::load_elements(weights + column * Elements::kStepBytes) : Floats{};
    };
    Floats squares[2] = {};
    for (size_t column = 0; column < count; column += 2) {
      __builtin_prefetch(weights + (column + kColumns) * Elements::kStepBytes);
      TOVRIN_UNROLL
      for (size_t i = 0; i < 2; ++i) squares[i] = Simd::multiply_add(load(column + i), load(column + i), squares[i]);
    }
    Floats lengths = squares[0] + squares[1];
    for (size_t lane = 0; lane < V::kLanes; ++lane) lengths[lane] = length_for(lengths[lane]);
    const Floats factors = 1.0F / lengths;
    Floats pair_sums{};
    for (size_t group = 0; group < count; group += kGroupColumns) {
      for (size_t first = group; first < group + kApart; ++first) {
        Floats w[3];
        TOVRIN_UNROLL
        for (size_t i = 0; i < 3; ++i)
          panel.weights[first + i * kApart][tile] = w[i] = load(first + i * kApart) * factors;
        pair_sums = Simd::multiply_add(w[0], w[1], pair_sums);
      }
    }
    panel.lengths[tile] = lengths;
    panel.pair_sums[tile] = pair_sums;
  }

  template <size_t kTokens>
  [[gnu::noinline]] static void multiply_panel(const Panel& panel, size_t count, const TripleChunk* inputs, bool resume,
                                               float* out) {
    // The next tokens' inputs are fetched in the course of the loop.
    constexpr size_t kPrefetchStep = kTokens * sizeof(TripleChunk) / (2 * kColumns / 3);
    const auto* next = reinterpret_cast<const std::byte*>(inputs + kTokens);
    Floats sums[kTokens][kTiles] = {};
    const auto for_each_sum = [&](const auto& use) TOVRIN_INLINE_LAMBDA {
      TOVRIN_UNROLL
      for (size_t t = 0; t < kTokens; ++t) {
        TOVRIN_UNROLL
        for (size_t tile = 0; tile < kTiles; ++tile) use(t, tile);
      }
    };
    for (size_t group = 0; group < count; group += kGroupColumns) {
      TOVRIN_NO_UNROLL
      for (size_t first = group; first < group + kApart; ++first, next += 2 * kPrefetchStep) {
        __builtin_prefetch(next);
        __builtin_prefetch(next + kPrefetchStep);
        const auto x = [&](size_t t, size_t i)
                           TOVRIN_INLINE_LAMBDA { return V::splat(inputs[t].values[first + i * kApart]); };
        const auto w = [&](size_t tile, size_t i)
                           TOVRIN_INLINE_LAMBDA { return panel.weights[first + i * kApart][tile]; };
        for_each_sum([&](size_t t, size_t tile) TOVRIN_INLINE_LAMBDA {
          sums[t][tile] = Simd::multiply_add(x(t, 0) + w(tile, 1), x(t, 1) + w(tile, 0), sums[t][tile]);
        });
        V::forget_memory();
        for_each_sum([&](size_t t, size_t tile) TOVRIN_INLINE_LAMBDA {
          sums[t][tile] = Simd::multiply_add(x(t, 2), w(tile, 2), sums[t][tile]);
        });
      }
    }
    for_each_sum([&](size_t t, size_t tile) TOVRIN_INLINE_LAMBDA {
      float* sum = out + t * kTaskRows + tile * kTileRows;
      V::store(sum, Simd::multiply_add(sums[t][tile] - panel.pair_sums[tile] - inputs[t].pair_sum,
                                       panel.lengths[tile] * inputs[t].length, resume ? V::load(sum) : Floats{}));
    });
  }

  // A panel that reaches past the last tile takes that tile again, into sums that nobody reads.
  static void multiply(const MatmulTask& task) {
    Panel panel;
    for (size_t column = 0; column < task.input.columns; column += kColumns) {
      const size_t count = V::least(kColumns, task.input.columns - column);
      const TripleChunk* inputs = input_chunk(task.input, column, task.first_token);
      for (size_t first = 0; first < task.tile_count; first += kTiles) {
        for (size_t i = 0; i < kTiles; ++i) {
          const std::byte* tile = task.tiles + V::least(first + i, task.tile_count - 1) * task.tile_stride;
          expand(tile + column * Elements::kStepBytes, count, i, panel);
        }
        for (size_t token = 0; token < task.tokens; token += Simd::kFloatRows) {
          V::template with_constant<Simd::kFloatRows>(
              V::least(Simd::kFloatRows, task.tokens - token), [&]<size_t kTokens>() {
                multiply_panel<kTokens>(panel, count, inputs + token, column > 0,
                                        task.sums + token * kTaskRows + first * kTileRows);
              });
        }
      }
    }
  }

  static size_t input_bytes(size_t tokens, size_t columns) { return TripleChunk::input_bytes(tokens, columns); }

  static constexpr FormatKernels kKernels{.format = kFormat,
                                          .input_bytes = input_bytes,
                                          .prepare = prepare,
                                          .multiply_few = multiply,
                                          .multiply_many = multiply};
};

}  // namespace tovrin::cpu
