#pragma once

#include "backends/cpu/formats/tile_format.h"

namespace tovrin::cpu {

void rearrange_q6_k(std::byte* block);
void restore_q6_k(std::byte* block);

// The file scatters a group's bits over its block. A tile keeps them in the order that they are used.
// Words 0-3: signed 8-bit scales.
// Words 4-51: three for each group. Their low six bits are its first three quads, and their top two make the fourth.
struct TileQ6_K : TileFormat {  // NOLINT(readability-identifier-naming)
  static constexpr WeightFormat kFormat = WeightFormat::Q6_K;
  static constexpr TileLayout kLayout{.halves_at = 208,
                                      .halves = 1,
                                      .words_at = 0,
                                      .words = 52,
                                      .word_bytes = 4,
                                      .rearrange = rearrange_q6_k,
                                      .restore = restore_q6_k};
  static constexpr size_t kBlockWeights = 256;
  static constexpr size_t kGroupWeights = 16;
  static constexpr int kZero = 32;

  TOVRIN_INLINE static auto codes(const auto& block, size_t quad) {
    const size_t first = 4 + quad / 4 * 3;
    if (quad % 4 < 3) return block.bits(first + quad % 4, 0, 6);
    return block.bits(first, 6, 2) | block.bits(first + 1, 6, 2, 2) | block.bits(first + 2, 6, 2, 4);
  }

  TOVRIN_INLINE static auto scales(const auto& block, size_t group) {
    return block.byte_pair(block.word(group / 4), group % 4, group % 4);
  }
};

}  // namespace tovrin::cpu
