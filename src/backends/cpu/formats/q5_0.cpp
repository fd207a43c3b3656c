#include "backends/cpu/formats/q5_0.h"

namespace tovrin::cpu {

// Each byte of the tile's word is every fourth bit of the file's, drawn together in three doubling steps.
uint32_t spread_fifth_bits(uint32_t file_word) {
  uint32_t tile_word = 0;
  for (uint32_t byte = 0; byte < 4; ++byte) {
    uint32_t bits = file_word >> byte & 0x11111111U;
    bits = (bits | bits >> 3) & 0x03030303U;
    bits = (bits | bits >> 6) & 0x000f000fU;
    tile_word |= ((bits | bits >> 12) & 0xffU) << (8 * byte);
  }
  return tile_word;
}

uint32_t gather_fifth_bits(uint32_t tile_word) {
  uint32_t file_word = 0;
  for (uint32_t column = 0; column < 32; ++column)
    file_word |= (tile_word >> (column % 4 * 8 + column / 4) & 1U) << column;
  return file_word;
}

}  // namespace tovrin::cpu
