// Sixteen rows of a matrix as the shaders read them. shaders/formats/layouts.inc has the layout.
#pragma once

#include <cstddef>
#include <cstdint>

#include "formats/tensor.h"

namespace tovrin::gpu {

uint64_t tile_bytes(const Tensor& matrix);

// `rows` holds 16 of the matrix's rows, as its file has them.
void pack_tile(const Tensor& matrix, const std::byte* rows, std::byte* tile);

}  // namespace tovrin::gpu
