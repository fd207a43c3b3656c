#pragma once

#include "backends/cpu/formats/tile_format.h"

namespace tovrin::cpu {

void rearrange_q5_0(std::byte* block);
void restore_q5_0(std::byte* block);

// Word 0: fifth bits. The file has column c's at bit c; a tile has it at bit c / 4 of byte c % 4.
// Words 1-4: low four bits, as in Q4_0.
struct TileQ5_0 : TileFormat {  // NOLINT(readability-identifier-naming)
  static constexpr WeightFormat kFormat = WeightFormat::Q5_0;
  static constexpr TileLayout kLayout{.halves_at = 0,
                                      .halves = 1,
                                      .words_at = 2,
                                      .words = 5,
                                      .word_bytes = 4,
                                      .rearrange = rearrange_q5_0,
                                      .restore = restore_q5_0};
  static constexpr size_t kBlockWeights = 32;
  static constexpr size_t kGroupWeights = 32;
  static constexpr int kZero = 16;

  TOVRIN_INLINE static auto codes(const auto& block, size_t quad) {
    return block.bits(1 + quad % 4, quad / 4 * 4, 4) | block.bits(0, quad, 1, 4);
  }
};

}  // namespace tovrin::cpu
