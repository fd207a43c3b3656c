// 8-bit activations times expanded codes. Every kernel of a format ends up here, which is why they agree to the bit.
#pragma once

#include "backends/cpu/loops/quantized_input.h"

namespace tovrin::cpu {

template <class Simd, BlockShape kShape>
struct BlockProduct {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Words = typename Simd::Words;
  using Ints = typename Simd::Ints;
  using Input = InputLayout<Simd, kShape>;
  using InputBlock = typename Input::Block;
  static constexpr size_t kGroups = Input::kGroups;
  static constexpr size_t kSlices = kShape.slices();
  static constexpr size_t kQuads = kShape.slice_quads();
  static constexpr size_t kRunQuads = Input::kRunWeights / 4;
  static constexpr bool kLiftsCodes = kShape.is_signed() && !Input::kSignedProducts;

  // From a format's codes to those that add_slice takes.
  TOVRIN_INLINE static void adapt(Words (&codes)[kQuads]) {
    if constexpr (kLiftsCodes) {
      TOVRIN_UNROLL
      for (Words& quad : codes) quad ^= 128 * kEachByte;
    }
  }

  // All of a block but its codes, for one vector of rows.
  struct Scales {
    static constexpr size_t kGroupsAt = Input::kHasMinimums ? 2 : 1;
    static constexpr size_t kMinimumsAt = kGroupsAt + (kGroups > 1 ? kGroups : 0);

    // The scale, the minimum scale, each group's scale, and the minimums of each two groups as 16-bit halves.
    Words fields[kMinimumsAt + (Input::kHasMinimums ? kGroups / 2 : 0)];

    template <class Format>
    TOVRIN_INLINE void read(const PackedBlock<Simd, Format>& block) {
      fields[0] = Words(Format::scale(block));
      if constexpr (Input::kHasMinimums) fields[1] = Words(-Format::minimum_scale(block));
      if constexpr (kGroups > 1) {
        TOVRIN_UNROLL
        for (size_t first = 0; first < kGroups; first += 4) {
          const Words scales = Format::group_scales(block, first);
          TOVRIN_UNROLL
          for (size_t i = 0; i < 4; ++i) {
            fields[kGroupsAt + first + i] =
                Simd::kWideSums ? Words(Ints(scales << (24 - 8 * i)) >> 24) : Simd::byte_pair(scales, i, i);
          }
          if constexpr (Input::kHasMinimums) {
            const Words minimums = Format::group_minimums(block, first);
            fields[kMinimumsAt + first / 2] = Simd::byte_pair(minimums, 0, 1);
            fields[kMinimumsAt + first / 2 + 1] = Simd::byte_pair(minimums, 2, 3);
          }
        }
      }
    }
  };

  // Adds one slice's products, times their integer scales, to `totals`. `codes(quad, v)` gives the slice's.
  template <size_t kTokens, size_t kVectors>
  TOVRIN_INLINE static void add_slice(const auto& codes, const Scales* scales, const InputBlock* x, size_t slice,
                                      Ints (&totals)[kTokens][kVectors]) {
    constexpr bool kMultipliesFirst =
        kVectors > 1 && kRunQuads >= 4 && !Simd::kWideSums && !Input::kSignedProducts && requires { &Simd::products; };
    TOVRIN_UNROLL
    for (size_t first = 0; first < kQuads; first += kRunQuads) {
      Words sums[kTokens][kVectors];
      TOVRIN_UNROLL
      for (size_t quad = first; quad < first + kRunQuads; ++quad) {
        Words weights[kVectors];
        TOVRIN_UNROLL
        for (size_t t = 0; t < kTokens; ++t) {
          const InputBlock& block = x[t * Input::kChunkBlocks];
          const Words inputs = Simd::broadcast(block.codes + 4 * (slice * kQuads + quad));
          const uint32_t* term = block.terms + slice * (kQuads / kRunQuads) + first / kRunQuads;
          const Words start = quad == first && Input::kHasStarts ? Simd::broadcast(term) : Words{};
          Words products[kVectors];
          TOVRIN_UNROLL
          for (size_t v = 0; v < kVectors; ++v) {
            if (t == 0) weights[v] = codes(quad, v);
            if constexpr (kMultipliesFirst) products[v] = Simd::products(weights[v], inputs);
          }
          TOVRIN_UNROLL
          for (size_t v = 0; v < kVectors; ++v) {
            const Words sum = quad == first ? start : sums[t][v];
            if constexpr (kMultipliesFirst) {
              sums[t][v] = quad == first && !Input::kHasStarts ? products[v] : Simd::add_halves(sum, products[v]);
            } else if constexpr (Input::kSignedProducts) {
              sums[t][v] = Simd::add_signed_products(sum, weights[v], inputs);
            } else {
              sums[t][v] = Simd::add_products(sum, weights[v], inputs);
            }
          }
        }
      }

      const size_t group = slice * (kGroups / kSlices) + 4 * first / kShape.group_weights;
      TOVRIN_UNROLL
      for (size_t t = 0; t < kTokens; ++t) {
        TOVRIN_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          Ints scaled = Ints(sums[t][v]);
          if constexpr (kGroups > 1) scaled = Simd::scale_sums(sums[t][v], scales[v].fields[Scales::kGroupsAt + group]);
          if constexpr (Input::kIntegerScale) {
            scaled = Simd::scale_sums(sums[t][v], Simd::broadcast(&x[t * Input::kChunkBlocks].scale));
          }
          totals[t][v] = kSlices == 1 && first == 0 ? scaled : Simd::in_order(totals[t][v] + scaled);
        }
      }
    }
  }

  // Adds a block's total, for one token and one vector of rows, to the results so far.
  TOVRIN_INLINE static void add_total(Ints total, const Scales& scales, const InputBlock& x, float* results) {
    const auto scale = Floats(scales.fields[0]);
    Floats result = V::load(results);
    if constexpr (Input::kHasMinimums && kGroups == 1) {
      result =
          Simd::multiply_add(Floats(scales.fields[1]), Floats(Simd::broadcast(x.terms + Input::kHasBothTerms)), result);
    }
    if constexpr (Input::kIntegerScale) {
      result = Simd::multiply_add(V::to_floats(total), scale, result);
    } else {
      Floats sum = V::to_floats(total) * scale;
      if constexpr (Input::kHasMinimums && kGroups > 1) {
        Ints offsets{};
        TOVRIN_UNROLL
        for (size_t pair = 0; pair < kGroups / 2; ++pair) {
          offsets += Simd::multiply_pairs(scales.fields[Scales::kMinimumsAt + pair], Simd::broadcast(x.terms + pair));
        }
        sum = Simd::multiply_add(V::to_floats(offsets), Floats(scales.fields[1]), sum);
      }
      result = Simd::multiply_add(sum, Floats(Simd::broadcast(&x.scale)), result);
    }
    V::store(results, result);
  }

  // A chunk of columns of a few vectors of rows, expanded once for many tokens.
  static constexpr size_t kPanelVectors = Simd::kQuantizedVectors;
  struct Panel {
    struct {
      Words codes[kSlices][kQuads][kPanelVectors];
      Scales scales[kPanelVectors];
    } blocks[Input::kChunkBlocks];
  };

  // `results` is [token][kTaskRows].
  template <size_t kTokens>
  [[gnu::noinline]] static void multiply_panel(const Panel& panel, size_t blocks, const InputBlock* x, float* results) {
    TOVRIN_NO_UNROLL
    for (size_t b = 0; b < blocks; ++b) {
      const auto& block = panel.blocks[b];
      Ints totals[kTokens][kPanelVectors] = {};
      V::forget_memory();
      TOVRIN_NO_UNROLL
      for (size_t slice = 0; slice < kSlices; ++slice) {
        const auto codes = [&](size_t quad, size_t v) TOVRIN_INLINE_LAMBDA { return block.codes[slice][quad][v]; };
        add_slice(codes, block.scales, x + b, slice, totals);
      }
      TOVRIN_UNROLL
      for (size_t t = 0; t < kTokens; ++t) {
        TOVRIN_UNROLL
        for (size_t v = 0; v < kPanelVectors; ++v) {
          add_total(totals[t][v], block.scales[v], x[t * Input::kChunkBlocks + b],
                    results + t * kTaskRows + v * V::kLanes);
        }
      }
    }
  }
};

}  // namespace tovrin::cpu
