// Many tokens times panels of signed codes, in cells of one token by four rows or two by two (see isa/neon.h).
#pragma once

#include "backends/cpu/loops/dot_product.h"

namespace tovrin::cpu {

// With kFolded, the codes in a panel have been multiplied by their groups' scales.
template <class Simd, BlockShape kShape, bool kFolded>
struct CellProduct {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Words = typename Simd::Words;
  using Ints = typename Simd::Ints;
  using Scaling = DotScaling<Simd, kShape>;
  using Input = typename Scaling::Input;
  using InputBlock = typename Input::Block;
  static constexpr size_t kGroups = Input::kGroups;
  static constexpr size_t kSliceGroups = kGroups / kShape.slices();
  static constexpr size_t kCells = Simd::kPanelCells;
  static constexpr size_t kCellTokens = Simd::kCellTokens;
  static constexpr size_t kStepColumns = 4 * kCellTokens;

  struct PanelSlice {
    Words codes[kShape.slice_columns() / kStepColumns][kCells];

    // Without groups: DotScaling::bias. With them: each one's scale less the next one's. The sum of all products so
    // far, times that, adds up to the same as each group's own times its scale, and no sum has to start anew.
    Words factors[kSliceGroups][kCells];
  };

  struct PanelBlock {
    PanelSlice slices[kShape.slices()];
    Words minimums[(kGroups + kStepColumns - 1) / kStepColumns][kCells];
    Words scales[kCells];
    Words minimum_scales[kCells];
  };
  using Panel = PanelBlock[Input::kChunkBlocks];

  // The blocks of two tokens, with their bytes in turns of eight and their floats once for each row.
  struct PairBlock {
    alignas(16) int8_t codes[2 * kShape.weights];
    Words terms[kGroups > 1 ? kGroups / 4 : 1];
    Words scale;
  };
  using CellInputs = std::conditional_t<kCellTokens == 1, InputBlock, PairBlock>;

  // A token's float, or a pair's.
  TOVRIN_INLINE static float as_floats(uint32_t bits) { return __builtin_bit_cast(float, bits); }
  TOVRIN_INLINE static Floats as_floats(Words bits) { return Floats(bits); }
  using InputFloats = std::conditional_t<kCellTokens == 1, float, Floats>;

  // From the first halves of two vectors, or from the second.
  TOVRIN_INLINE static Words join_halves(Words a, Words b, size_t half) {
    return half == 0 ? __builtin_shufflevector(a, b, 0, 1, 4, 5) : __builtin_shufflevector(a, b, 2, 3, 6, 7);
  }

  TOVRIN_INLINE static void pair_up(const InputBlock& a, const InputBlock& b, PairBlock& pair) {
    const auto pair_bytes = [](const void* first, const void* second, size_t count, void* out) TOVRIN_INLINE_LAMBDA {
      TOVRIN_UNROLL
      for (size_t at = 0; at < count / 16; ++at) {
        const auto part = [&](const void* bytes) {
          return V::template load<Words>(static_cast<const int8_t*>(bytes) + 16 * at);
        };
        const Words both[] = {join_halves(part(first), part(second), 0), join_halves(part(first), part(second), 1)};
        V::store(static_cast<float*>(out) + 8 * at, Floats(both[0]));
        V::store(static_cast<float*>(out) + 8 * at + 4, Floats(both[1]));
      }
    };
    const auto pair_floats = [](const uint32_t& first, const uint32_t& second) TOVRIN_INLINE_LAMBDA {
      return join_halves(Simd::broadcast(&first), Simd::broadcast(&second), 0);
    };
    pair_bytes(a.codes, b.codes, kShape.weights, pair.codes);
    pair.scale = pair_floats(a.scale, b.scale);
    if constexpr (Input::kHasMinimums && kGroups == 1) pair.terms[0] = pair_floats(a.terms[0], b.terms[0]);
    if constexpr (Input::kHasMinimums && kGroups > 1) pair_bytes(a.terms, b.terms, 2 * kGroups, pair.terms);
  }

  // `results` is [token][kTaskRows]. The two cells of four rows and two tokens take the places of those rows' results.
  TOVRIN_INLINE static float* place(float* results, size_t t, size_t c) {
    return results + (t * kCellTokens + c % kCellTokens) * kTaskRows + c / kCellTokens * V::kLanes;
  }

  // `x` points to the slice's inputs for the first cell.
  template <size_t kTokens>
  TOVRIN_INLINE static void add_group(Ints (&sums)[kTokens][kCells], const PanelSlice& slice, const int8_t* x,
                                      size_t group) {
    const size_t first = group * kShape.group_weights;
    const auto* codes = slice.codes + first / kStepColumns;
    Simd::template add_dots<kShape.group_weights, Scaling::kRun>(
        sums,
        [&](size_t step, size_t c) TOVRIN_INLINE_LAMBDA { return V::template load_again<Words>(&codes[step][c]); },
        [&](size_t t)
            TOVRIN_INLINE_LAMBDA { return x + t * Input::kChunkBlocks * sizeof(CellInputs) + first * kCellTokens; });
  }

  // Calls `use(cell, t, c, rows[c], of_tokens(t))`, and loads each of those once.
  template <typename Vector, size_t kTokens>
  TOVRIN_INLINE static void with_floats(Vector (&cells)[kTokens][kCells], const Words* rows, const auto& of_tokens,
                                        const auto& use) {
    InputFloats inputs[kTokens];
    Floats row{};
    Scaling::for_each_cell(cells, [&](Vector& cell, size_t t, size_t c) TOVRIN_INLINE_LAMBDA {
      if (c == 0) inputs[t] = as_floats(of_tokens(t));
      if (t == 0) row = Floats(rows[c]);
      use(cell, t, c, row, inputs[t]);
    });
  }

  // The results stay in registers. Whatever an instruction overwrites is loaded anew for each cell, since a copy would
  // take a turn in the vector units.
  template <size_t kTokens>
  TOVRIN_INLINE static void multiply_blocks(const Panel& panel, size_t blocks, const CellInputs* x, float* results) {
    Floats cells[kTokens][kCells];
    Scaling::for_each_cell(
        cells, [&](Floats& cell, size_t t, size_t c) TOVRIN_INLINE_LAMBDA { cell = V::load(place(results, t, c)); });
    TOVRIN_NO_UNROLL
    for (const PanelBlock* block = panel; block < panel + blocks; ++block, ++x) {
      Ints sums[kTokens][kCells];
      Scaling::for_each_cell(sums, [&](Ints& sum, size_t, size_t) TOVRIN_INLINE_LAMBDA { sum = Scaling::start(); });
      add_group(sums, block->slices[0], x->codes, 0);
      if constexpr (Input::kHasMinimums) {
        with_floats(
            cells, block->minimum_scales,
            [&](size_t t) TOVRIN_INLINE_LAMBDA { return x[t * Input::kChunkBlocks].terms[0]; },
            [&](Floats& cell, size_t, size_t, Floats minimum_scale, InputFloats term)
                TOVRIN_INLINE_LAMBDA { cell = Simd::in_order(Simd::multiply_add(minimum_scale, term, cell)); });
      }
      with_floats(
          cells, block->scales, [&](size_t t) TOVRIN_INLINE_LAMBDA { return x[t * Input::kChunkBlocks].scale; },
          [&](Floats& cell, size_t t, size_t c, Floats scale, InputFloats input_scale) TOVRIN_INLINE_LAMBDA {
            const Floats bias = V::template load_again<Floats>(&block->slices[0].factors[0][c]);
            cell = Simd::in_order(Scaling::add_block(cell, sums[t][c], scale, bias, input_scale));
          });
    }
    Scaling::for_each_cell(
        cells, [&](Floats& cell, size_t t, size_t c) TOVRIN_INLINE_LAMBDA { V::store(place(results, t, c), cell); });
  }

  template <size_t kTokens>
  TOVRIN_INLINE static void multiply_groups(const PanelBlock& block, const CellInputs* x, float* results) {
    Ints sums[kTokens][kCells];
    Words totals[kTokens][kCells];  // which may wrap on the way
    Scaling::for_each_cell(sums, [&](Ints& sum, size_t t, size_t c) TOVRIN_INLINE_LAMBDA {
      sum = Simd::zeros();
      if constexpr (!kFolded) totals[t][c] = Words(Simd::zeros());
    });
    const int8_t* codes = x->codes;
    TOVRIN_NO_UNROLL
    for (const PanelSlice& slice : block.slices) {
      TOVRIN_UNROLL
      for (size_t group = 0; group < kSliceGroups; ++group) {
        add_group(sums, slice, codes, group);
        if constexpr (kFolded) continue;
        Words factor{};
        Scaling::for_each_cell(totals, [&](Words& total, size_t t, size_t c) TOVRIN_INLINE_LAMBDA {
          if (t == 0) factor = V::template load_again<Words>(&slice.factors[group][c]);
          total = Simd::in_order(total + Words(sums[t][c]) * factor);
        });
      }
      codes += kSliceColumns * kCellTokens;
    }
    if constexpr (kFolded) {
      Scaling::for_each_cell(totals,
                             [&](Words& total, size_t t, size_t c) TOVRIN_INLINE_LAMBDA { total = Words(sums[t][c]); });
    }

    const auto inputs = [&](size_t t) TOVRIN_INLINE_LAMBDA -> const CellInputs& { return x[t * Input::kChunkBlocks]; };
    if constexpr (Input::kHasMinimums) {
      Scaling::weigh_groups(
          sums, [&](size_t step, size_t c) TOVRIN_INLINE_LAMBDA { return block.minimums[step][c]; }, inputs);
    }
    Scaling::for_each_cell(totals, [&](Words& total, size_t t, size_t c) TOVRIN_INLINE_LAMBDA {
      float* cell = place(results, t, c);
      const Floats minimum_scale = Input::kHasMinimums ? Floats(block.minimum_scales[c]) : Floats{};
      V::store(cell, Scaling::add_groups(V::load(cell), Ints(total), Floats(block.scales[c]), sums[t][c], minimum_scale,
                                         as_floats(inputs(t).scale)));
    });
  }

  // For kTokens cells along the tokens. `x` is [cell][block].
  template <size_t kTokens>
  [[gnu::noinline]] static void multiply_panel(const Panel& panel, size_t blocks, const CellInputs* x,
                                               float* __restrict results) {
    if constexpr (kGroups == 1) {
      multiply_blocks<kTokens>(panel, blocks, x, results);
    } else {
      multiply_groups<kTokens>(panel[0], x, results);
    }
  }

  // A few tokens, from `x`, times every panel. Calls `between()` before each.
  TOVRIN_INLINE static void multiply_panels(const Panel* panels, size_t panel_count, size_t blocks, const InputBlock* x,
                                            size_t tokens, float* results, const auto& between) {
    const size_t cells = (tokens + kCellTokens - 1) / kCellTokens;
    const auto multiply = [&](const CellInputs* inputs) TOVRIN_INLINE_LAMBDA {
      for (size_t p = 0; p < panel_count; ++p) {
        between();
        V::template with_constant<Simd::kQuantizedRows>(cells, [&]<size_t kTokens>() {
          multiply_panel<kTokens>(panels[p], blocks, inputs, place(results, 0, p * kCells));
        });
      }
    };
    if constexpr (kCellTokens == 1) {
      multiply(x);
    } else {
      PairBlock pairs[Simd::kQuantizedRows * Input::kChunkBlocks];
      for (size_t t = 0; t < cells; ++t) {
        const InputBlock* first = x + 2 * t * Input::kChunkBlocks;
        const InputBlock* second = x + V::least(2 * t + 1, tokens - 1) * Input::kChunkBlocks;
        TOVRIN_NO_UNROLL
        for (size_t b = 0; b < blocks; ++b) pair_up(first[b], second[b], pairs[t * Input::kChunkBlocks + b]);
      }
      multiply(pairs);
    }
  }
};

}  // namespace tovrin::cpu
