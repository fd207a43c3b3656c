// What block_product.h is to unsigned codes, for instruction sets with signed dot products: a few tokens times codes
// in registers. cell_product.h ends in the same DotScaling, which is why the two agree to the bit.
#pragma once

#include "backends/cpu/loops/quantized_input.h"

namespace tovrin::cpu {

// From a cell's integer sums over one block to its results.
template <class Simd, BlockShape kShape>
struct DotScaling {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Ints = typename Simd::Ints;
  using Input = InputLayout<Simd, kShape>;

  // InputRounding sees to it that so many columns fit 16-bit sums.
  static constexpr size_t kRun = kShape.is_signed() ? 4 : kShape.run_weights;

  // A block without groups adds its products to this, which makes them the float kRounder + sum with no conversion.
  TOVRIN_INLINE static Ints start() {
    static constexpr Ints kStart = Ints{} + V::kRounderBits;
    return V::template load_again<Ints>(&kStart);
  }

  // A scale has at most 22 significant bits, so this is exact, and one multiply-add then gives sum * scale.
  TOVRIN_INLINE static Floats bias(Floats scale) { return scale * -V::kRounder; }

  TOVRIN_INLINE static Floats add_block(Floats result, Ints sum, Floats scale, Floats scale_bias, auto input_scale) {
    const auto rounder_and_sum = Floats(Simd::in_order(sum));  // a bare cast makes GCC copy sums between registers
    return Simd::multiply_add(Simd::multiply_add(rounder_and_sum, scale, scale_bias), input_scale, result);
  }

  // The sum over the groups of a signed byte of the weights, from `bytes(step, cell)`, times the group's inputs.
  template <size_t kTokens, size_t kCells>
  TOVRIN_INLINE static void weigh_groups(Ints (&sums)[kTokens][kCells], const auto& bytes, const auto& blocks) {
    const auto add_digits = [&](size_t place) TOVRIN_INLINE_LAMBDA {
      Simd::template add_dots<Input::kGroups, 4>(sums, bytes, [&](size_t t) TOVRIN_INLINE_LAMBDA {
        return reinterpret_cast<const int8_t*>(blocks(t).terms) + place * Input::kGroups * Simd::kCellTokens;
      });
    };
    for_each_cell(sums, [](Ints& sum, size_t, size_t) TOVRIN_INLINE_LAMBDA { sum = Simd::zeros(); });
    add_digits(0);
    for_each_cell(sums, [](Ints& sum, size_t, size_t) TOVRIN_INLINE_LAMBDA { sum *= Input::kDigitBase; });
    add_digits(1);
  }

  TOVRIN_INLINE static Floats add_groups(Floats result, Ints total, Floats scale, Ints offsets, Floats minimum_scale,
                                         auto input_scale) {
    Floats sum = V::to_floats(total) * scale;
    if constexpr (Input::kHasMinimums) sum = Simd::multiply_add(V::to_floats(offsets), minimum_scale, sum);
    return Simd::multiply_add(sum, input_scale, result);
  }

  // Calls `use(cell, t, c)`.
  template <typename Vector, size_t kTokens, size_t kCells>
  TOVRIN_INLINE static void for_each_cell(Vector (&cells)[kTokens][kCells], const auto& use) {
    TOVRIN_UNROLL
    for (size_t c = 0; c < kCells; ++c) {
      TOVRIN_UNROLL
      for (size_t t = 0; t < kTokens; ++t) use(cells[t][c], t, c);
    }
  }
};

// The primitives as a format's `expand` sees them. A table of codes gives them less kZero, which costs nothing.
template <class Simd, class Format>
struct SignedTables : Simd {
  static constexpr bool kCentres = requires { Format::kCodes; };

  TOVRIN_INLINE static auto translate(const ByteTable& table, typename Simd::Words x) {
    return Simd::translate(table, x, Format::kZero);
  }

  // Takes kZero from the codes, unless a table has.
  TOVRIN_INLINE static void centre(typename Simd::Words (&codes)[Format::kShape.slice_quads()]) {
    if constexpr (!kCentres) {
      TOVRIN_UNROLL
      for (auto& quad : codes) quad = typename Simd::Words(SignedBytes(quad) - int8_t{Format::kZero});
    }
  }
};

template <class Simd, class Format>
struct DotProduct {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Words = typename Simd::Words;
  using Ints = typename Simd::Ints;
  using Tables = SignedTables<Simd, Format>;
  using Scaling = DotScaling<Simd, Format::kShape>;
  using Input = typename Scaling::Input;
  using InputBlock = typename Input::Block;
  static constexpr size_t kGroups = Input::kGroups;
  static constexpr size_t kGroupWeights = Format::kShape.group_weights;
  static constexpr size_t kSlices = Format::kShape.slices();

  // Codes keep their zero where the sums have room for it, since it is cheaper to take from those.
  static constexpr bool kKeepsZero = Format::kZero != 0 && !Tables::kCentres &&
                                     (Simd::kWideSums || Scaling::kRun / 2 * 127 * Format::kLargestCode <= 32767);

  TOVRIN_INLINE static void adapt(Words (&codes)[Format::kShape.slice_quads()]) {
    if constexpr (!kKeepsZero) Tables::centre(codes);
  }

  struct Scales {
    Floats scale;
    Floats minimum_scale;
    Words groups[(kGroups + 3) / 4];  // a signed byte for each
    Words minimums[(kGroups + 3) / 4];

    TOVRIN_INLINE void read(const PackedBlock<Tables, Format>& block) {
      scale = Format::scale(block);
      if constexpr (Format::kHasFloatScales) scale = Floats(Words(scale) & ~3U);  // for DotScaling::bias
      if constexpr (Input::kHasMinimums) minimum_scale = -Format::minimum_scale(block);
      if constexpr (kGroups > 1) {
        TOVRIN_UNROLL
        for (size_t word = 0; word < kGroups / 4; ++word) {
          groups[word] = Format::group_scales(block, 4 * word);
          if constexpr (Input::kHasMinimums) minimums[word] = Format::group_minimums(block, 4 * word);
        }
      }
    }
  };

  TOVRIN_INLINE static void add_slice(const auto& codes, const Scales* scales, const InputBlock* x, size_t slice,
                                      Ints (&total)[1][1]) {
    constexpr size_t kSliceGroups = kGroups / kSlices;
    TOVRIN_UNROLL
    for (size_t i = 0; i < kSliceGroups; ++i) {
      const size_t group = slice * kSliceGroups + i;
      Ints sum[1][1] = {{kGroups > 1  ? Simd::zeros()
                         : kKeepsZero ? Ints(Simd::broadcast(x->terms))
                                      : Scaling::start()}};
      Simd::template add_dots<kGroupWeights, Scaling::kRun>(
          sum, [&](size_t quad, size_t) TOVRIN_INLINE_LAMBDA { return codes(i * kGroupWeights / 4 + quad, 0); },
          [&](size_t) TOVRIN_INLINE_LAMBDA { return x->codes + group * kGroupWeights; });
      if constexpr (kGroups == 1) {
        total[0][0] = sum[0][0];
      } else {
        total[0][0] += sum[0][0] * Simd::signed_byte(scales->groups[group / 4], group % 4);
      }
    }
  }

  TOVRIN_INLINE static void add_total(Ints total, const Scales& scales, const InputBlock& x, float* results) {
    const auto input_scale = __builtin_bit_cast(float, x.scale);
    Floats result = V::load(results);
    if constexpr (kGroups == 1) {
      if constexpr (Input::kHasMinimums) {
        result = Simd::multiply_add(scales.minimum_scale, __builtin_bit_cast(float, x.terms[0]), result);
      }
      result = Scaling::add_block(result, total, scales.scale, Scaling::bias(scales.scale), input_scale);
    } else {
      Ints offsets[1][1] = {};
      if constexpr (Input::kHasMinimums || kKeepsZero) {
        const Words* bytes = kKeepsZero ? scales.groups : scales.minimums;
        Scaling::weigh_groups(
            offsets, [&](size_t word, size_t) TOVRIN_INLINE_LAMBDA { return bytes[word]; },
            [&](size_t) TOVRIN_INLINE_LAMBDA -> const InputBlock& { return x; });
      }
      if constexpr (kKeepsZero) total -= offsets[0][0] * Format::kZero;
      const Floats minimum_scale = Input::kHasMinimums ? scales.minimum_scale : Floats{};
      result = Scaling::add_groups(result, total, scales.scale, offsets[0][0], minimum_scale, input_scale);
    }
    V::store(results, result);
  }
};

}  // namespace tovrin::cpu
