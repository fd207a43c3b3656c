#pragma once

#include <cstdint>
#include <vector>

#include "quant/format.h"

namespace tovrin::gpu {

// The table that a format's shaders copy to shared memory, as shaders/formats/codebook_codes.inc reads it. Empty for
// a format without one.
std::vector<uint32_t> make_book(WeightFormat format);

}  // namespace tovrin::gpu
