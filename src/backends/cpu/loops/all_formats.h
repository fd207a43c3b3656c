#pragma once

#include "backends/cpu/formats/q4_0.h"
#include "backends/cpu/formats/q4_k.h"
#include "backends/cpu/formats/q5_0.h"
#include "backends/cpu/formats/q6_k.h"
#include "backends/cpu/formats/q8_0.h"
#include "backends/cpu/loops/float_product.h"
#include "backends/cpu/loops/quantized_product.h"

namespace tovrin::cpu {

// Listing a format here enrols it in packing, selection and the tests.
template <class Simd>
struct AllFormats {
  static constexpr FormatKernels kFormats[] = {
      FloatLoops<Simd, WeightFormat::F32>::kKernels,  //
      FloatLoops<Simd, WeightFormat::F16>::kKernels, FloatLoops<Simd, WeightFormat::BF16>::kKernels,
      QuantizedLoops<Simd, TileQ4_0>::kKernels,      QuantizedLoops<Simd, TileQ5_0>::kKernels,
      QuantizedLoops<Simd, TileQ8_0>::kKernels,      QuantizedLoops<Simd, TileQ4_K>::kKernels,
      QuantizedLoops<Simd, TileQ6_K>::kKernels,
  };

  static constexpr size_t kCount = sizeof kFormats / sizeof kFormats[0];
};

}  // namespace tovrin::cpu
