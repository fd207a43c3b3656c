#pragma once

#include "backends/cpu/formats/format_list.h"
#include "backends/cpu/loops/float_product.h"
#include "backends/cpu/loops/quantized_product.h"

namespace tovrin::cpu {

template <class Simd, class List = QuantizedFormats>
struct AllFormats;

template <class Simd, class... Quantized>
struct AllFormats<Simd, FormatList<Quantized...>> {
  static constexpr FormatKernels kFormats[] = {
      FloatLoops<Simd, WeightFormat::F32>::kKernels,
      FloatLoops<Simd, WeightFormat::F16>::kKernels,
      FloatLoops<Simd, WeightFormat::BF16>::kKernels,
      QuantizedLoops<Simd, Quantized>::kKernels...,
  };
  static constexpr size_t kCount = sizeof kFormats / sizeof kFormats[0];
};

}  // namespace tovrin::cpu
