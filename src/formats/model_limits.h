// The largest model that the readers accept. The limits lie far above published models, and low enough that no
// product of a layer count, a context, a row's width and a few bytes comes near 64 bits.
#pragma once

#include <cstddef>

namespace tovrin {

inline constexpr size_t kMaxLayers = 1024;
inline constexpr size_t kMaxHeads = 1024;
inline constexpr size_t kMaxHeadDim = 1024;
inline constexpr size_t kMaxExperts = 4096;
inline constexpr size_t kMaxTaps = 16;                // of a delta net's convolution
inline constexpr size_t kMaxWidth = size_t{1} << 20;  // of the residual stream, a feed-forward layer or any row
inline constexpr size_t kMaxRows = size_t{1} << 24;   // of a tensor, and so the largest vocabulary
inline constexpr size_t kMaxContext = size_t{1} << 24;
inline constexpr size_t kMaxTensors = size_t{1} << 18;  // a folder may have three for each expert of each layer
inline constexpr size_t kMaxShards = 512;               // each stays open

}  // namespace tovrin
