// Between a file's rows and tiles.
#pragma once

#include "backends/cpu/matmul.h"

namespace tovrin::cpu {

// Changes whenever the same rows would give other bytes, since packed files hold tiles.
inline constexpr uint32_t kTileVersion = 1;

// `rows` holds kTileRows rows in the file's format. The tile has as many bytes.
void pack_tile(WeightFormat format, size_t columns, const std::byte* rows, std::byte* tile);

// Gives the same bits as the format's own decoder.
void decode_tile_row(WeightFormat format, size_t columns, const std::byte* tile, size_t row, float* out);

}  // namespace tovrin::cpu
