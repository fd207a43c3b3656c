#pragma once

#include <vector>

#include "backends/gpu/recorder.h"

namespace tovrin::gpu {

struct ProductCase {
  const Bundle& bundle;
  Tier tier;
  uint32_t encoding;
  size_t tokens;  // that meet the same weights, on average
  size_t copies;  // of the whole product: the experts that run, or 1
};

// Those that the device has room for, the likeliest first.
std::vector<Shape> matvec_shapes(const ProductCase& product, const GpuProfile& gpu);
std::vector<Shape> matmul_shapes(const ProductCase& product, const GpuProfile& gpu);

// What a workgroup of matmul covers.
size_t group_tiles(const Shape& shape);
size_t group_tokens(const Shape& shape, Tier tier, const GpuProfile& gpu);

// Of an input row. See shaders/formats/encoding.inc.
size_t encoded_words(size_t columns, uint32_t encoding);

}  // namespace tovrin::gpu
