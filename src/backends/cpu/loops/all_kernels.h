#pragma once

#include "backends/cpu/loops/all_formats.h"
#include "backends/cpu/loops/attention.h"
#include "backends/cpu/loops/delta_rule.h"
#include "backends/cpu/loops/rows.h"

namespace tovrin::cpu {

// Every loop, for one instruction set. `PanelSimd` multiplies quantised weights by many tokens.
template <class Simd, class PanelSimd = Simd>
struct AllKernels {
  static constexpr Kernels kKernels{
      .formats = AllFormats<Simd, PanelSimd>::kFormats,
      .format_count = AllFormats<Simd, PanelSimd>::kCount,
      .add = RowLoops<Simd>::add,
      .scale = RowLoops<Simd>::scale,
      .add_scaled = RowLoops<Simd>::add_scaled,
      .rms_norm = RowLoops<Simd>::rms_norm,
      .silu_gate = RowLoops<Simd>::silu_gate,
      .gelu_gate = RowLoops<Simd>::gelu_gate,
      .sigmoid_gate = RowLoops<Simd>::sigmoid_gate,
      .softcap = RowLoops<Simd>::softcap,
      .turn = RowLoops<Simd>::turn,
      .store_half_key = AttentionLoops<Simd>::store_half_key,
      .store_half_value = AttentionLoops<Simd>::store_half_value,
      .prepare_query = AttentionLoops<Simd>::prepare_query,
      .attend = AttentionLoops<Simd>::attend,
      .merge = AttentionLoops<Simd>::merge,
      .advance_delta_net = DeltaLoops<Simd>::advance,
      .delta_strip_columns = DeltaLoops<Simd>::kColumns,
  };
};

}  // namespace tovrin::cpu
