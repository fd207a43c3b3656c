// The i-quants of up to 3 bits store indices into a grid. An entry gives some weights' levels, and a level a magnitude.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "quant/grids.h"

namespace tovrin {

inline constexpr int kIq2Levels[] = {8, 25, 43};
inline constexpr int kIq3XxsLevels[] = {2, 6, 10, 14, 18, 22, 26, 31};  // half of ggml's, under twice its scale

// The level of a block's weight `i`, in the entry that covers it.
constexpr int level_of_8(uint16_t entry, size_t i) { return entry >> (i % 8 * 2) & 3; }
constexpr int level_of_4(uint16_t entry, size_t i) { return entry >> (i % 4 * 4) & 15; }

// `signs` has a bit for each of 8 weights, set for a negative one.
constexpr int with_sign(int magnitude, unsigned signs, size_t i) {
  return (signs >> i % 8 & 1) != 0 ? -magnitude : magnitude;
}

// Where the low 7 bits are the first 7 signs, the last makes the number of negative weights even.
constexpr unsigned with_parity(unsigned bits) { return (bits & 127) | (std::popcount(bits & 127) & 1) << 7; }

}  // namespace tovrin
