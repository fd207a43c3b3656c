// Encoders that search for the scales that lose least. FormatInfo::encode takes them from a block's extremes, which is
// many times as fast.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "quant/format.h"

namespace tovrin {

// The formats that fit_row() writes, floats included.
std::vector<WeightFormat> fitted_formats();

// `importance` says what an error costs in each column: from about 0.01 to 100. Empty counts all
// alike. A block decodes to NaN or infinity if one of its weights is not finite, or is too large for the format.
void fit_row(WeightFormat format, std::span<const float> weights, std::span<const float> importance, std::byte* blocks);

}  // namespace tovrin
