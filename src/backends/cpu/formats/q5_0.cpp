#include "backends/cpu/formats/q5_0.h"

namespace tovrin::cpu {

// Each byte of the tile's word is every fourth bit of the file's, drawn together in three doubling steps.
void rearrange_q5_0(std::byte* block) {
  std::byte* fifth_bits = block + TileQ5_0::kLayout.words_at;
  uint32_t word = 0;
  std::memcpy(&word, fifth_bits, sizeof word);
  for (size_t byte = 0; byte < 4; ++byte) {
    uint32_t bits = word >> byte & 0x11111111U;
    bits = (bits | bits >> 3) & 0x03030303U;
    bits = (bits | bits >> 6) & 0x000f000fU;
    fifth_bits[byte] = static_cast<std::byte>(bits | bits >> 12);
  }
}

void restore_q5_0(std::byte* block) {
  std::byte* fifth_bits = block + TileQ5_0::kLayout.words_at;
  uint32_t word = 0;
  for (size_t column = 0; column < 32; ++column) {
    word |= (std::to_integer<uint32_t>(fifth_bits[column % 4]) >> (column / 4) & 1U) << column;
  }
  std::memcpy(fifth_bits, &word, sizeof word);
}

}  // namespace tovrin::cpu
