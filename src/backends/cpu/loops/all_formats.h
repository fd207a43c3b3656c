#pragma once

#include "backends/cpu/formats/format_list.h"
#include "backends/cpu/loops/cell_panels.h"
#include "backends/cpu/loops/quantized_product.h"
#include "backends/cpu/loops/triple_product.h"

namespace tovrin::cpu {

template <class Simd, WeightFormat kFormat>
consteval FormatKernels float_kernels() {
  FormatKernels kernels = FloatLoops<Simd, kFormat>::kKernels;
  if constexpr (Simd::kLanes == kTileRows) kernels.in_triples = &TripleLoops<Simd, kFormat>::kKernels;
  return kernels;
}

template <class Simd, class PanelSimd, class Format>
consteval FormatKernels quantized_kernels() {
  FormatKernels kernels{.format = Format::kFormat,
                        .input_bytes = InputLayout<Simd, Format::kShape>::bytes,
                        .prepare = InputRounding<Simd, Format::kShape, Format::kZero, Format::kLargestCode>::prepare,
                        .gains_from_one_stream = Format::kReadsInOrder};
  if constexpr (Simd::kSignedDots) {
    kernels.multiply_few = QuantizedLoops<SignedTables<Simd, Format>, Format, DotProduct<Simd, Format>>::multiply_few;
    kernels.multiply_many = CellPanels<PanelSimd, Format>::multiply_many;
  } else {
    kernels.multiply_few = QuantizedLoops<Simd, Format>::multiply_few;
    kernels.multiply_many = QuantizedLoops<Simd, Format>::multiply_many;
  }
  return kernels;
}

template <class Simd, class PanelSimd, class List = QuantizedFormats>
struct AllFormats;

template <class Simd, class PanelSimd, class... Quantized>
struct AllFormats<Simd, PanelSimd, FormatList<Quantized...>> {
  static constexpr FormatKernels kFormats[] = {
      float_kernels<Simd, WeightFormat::F32>(),
      float_kernels<Simd, WeightFormat::F16>(),
      float_kernels<Simd, WeightFormat::BF16>(),
      quantized_kernels<Simd, PanelSimd, Quantized>()...,
  };
  static constexpr size_t kCount = sizeof kFormats / sizeof kFormats[0];
};

}  // namespace tovrin::cpu
