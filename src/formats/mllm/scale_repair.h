// On x86, mllm's quantiser takes the bits of each fp16 scale for an integer, and stores that as an fp16 number: 0.005
// becomes 7456. The codes are sound. Undoing it loses the bits that were rounded off, at most 1.6% of a normal scale.
#pragma once

#include "formats/tensor.h"

namespace tovrin::mllm {

// Judges by a sample of rows. Sound scales are fractions.
bool has_corrupt_scales(const Tensor& tensor);

// As rows are read.
Tensor with_repaired_scales(const Tensor& tensor);

}  // namespace tovrin::mllm
