#pragma once

#include "backends/cpu/formats/q4_0.h"
#include "backends/cpu/formats/q4_k.h"
#include "backends/cpu/formats/q5_0.h"
#include "backends/cpu/formats/q6_k.h"
#include "backends/cpu/formats/q8_0.h"
#include "backends/cpu/loops/attention.h"
#include "backends/cpu/loops/float_product.h"
#include "backends/cpu/loops/quantized_product.h"
#include "backends/cpu/loops/rows.h"

namespace tovrin::cpu {

// Every loop, for one instruction set. Listing a format here enrols it in packing, selection and the tests.
template <class Simd>
struct AllKernels {
  static constexpr FormatKernels kFormats[] = {
      FloatLoops<Simd, WeightFormat::F32>::kKernels,  //
      FloatLoops<Simd, WeightFormat::F16>::kKernels, FloatLoops<Simd, WeightFormat::BF16>::kKernels,
      QuantizedLoops<Simd, TileQ4_0>::kKernels,      QuantizedLoops<Simd, TileQ5_0>::kKernels,
      QuantizedLoops<Simd, TileQ8_0>::kKernels,      QuantizedLoops<Simd, TileQ4_K>::kKernels,
      QuantizedLoops<Simd, TileQ6_K>::kKernels,
  };

  static constexpr Kernels kKernels{
      .formats = kFormats,
      .format_count = sizeof kFormats / sizeof kFormats[0],
      .add = RowLoops<Simd>::add,
      .scale = RowLoops<Simd>::scale,
      .rms_norm = RowLoops<Simd>::rms_norm,
      .silu_gate = RowLoops<Simd>::silu_gate,
      .gelu_gate = RowLoops<Simd>::gelu_gate,
      .softcap = RowLoops<Simd>::softcap,
      .turn = RowLoops<Simd>::turn,
      .store_key_and_value = AttentionLoops<Simd>::store_key_and_value,
      .attend = AttentionLoops<Simd>::attend,
      .merge = AttentionLoops<Simd>::merge,
  };
};

}  // namespace tovrin::cpu
