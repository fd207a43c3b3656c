#pragma once

#include "backends/cpu/loops/all_formats.h"
#include "backends/cpu/loops/attention.h"
#include "backends/cpu/loops/rows.h"

namespace tovrin::cpu {

// Every loop, for one instruction set.
template <class Simd>
struct AllKernels {
  static constexpr Kernels kKernels{
      .formats = AllFormats<Simd>::kFormats,
      .format_count = AllFormats<Simd>::kCount,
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
