#include "backends/cpu/formats/q6_k.h"

#include <array>

namespace tovrin::cpu {
namespace {

using BlockWords = std::array<uint32_t, TileQ6_K::kLayout.words>;

constexpr size_t kGroups = 16;
constexpr size_t kFileScalesAt = 48;
constexpr uint32_t kEachByte = 0x01010101U;

// Where the file keeps a group's low four bits and its top two: each in four words, one for each quad.
struct FilePlace {
  size_t low_word;
  size_t low_shift;
  size_t high_word;
  size_t high_shift;
};

constexpr FilePlace file_place(size_t group) {
  return {group / 8 * 16 + group % 4 * 4, group / 4 % 2 * 4, 32 + group / 8 * 8 + group % 2 * 4, group / 2 % 4 * 2};
}

}  // namespace

void rearrange_q6_k(std::byte* block) {
  using Quads = uint32_t __attribute__((vector_size(16)));
  BlockWords file;
  std::memcpy(file.data(), block, sizeof file);
  std::memcpy(block, &file[kFileScalesAt], kGroups);
  TOVRIN_UNROLL
  for (size_t group = 0; group < kGroups; ++group) {
    const FilePlace place = file_place(group);
    Quads low;
    Quads high;
    std::memcpy(&low, &file[place.low_word], sizeof low);
    std::memcpy(&high, &file[place.high_word], sizeof high);
    const Quads codes = (low >> place.low_shift & 15 * kEachByte) | (high >> place.high_shift & 3 * kEachByte) << 4;
    const Quads words = codes | (Quads{codes[3] << 6, codes[3] << 4, codes[3] << 2, 0} & 0xc0 * kEachByte);
    std::memcpy(block + kGroups + 12 * group, &words, 12);
  }
}

void restore_q6_k(std::byte* block) {
  BlockWords tile;
  BlockWords file{};
  std::memcpy(tile.data(), block, sizeof tile);
  std::memcpy(&file[kFileScalesAt], tile.data(), kGroups);
  for (size_t group = 0; group < kGroups; ++group) {
    const FilePlace place = file_place(group);
    std::array<uint32_t, 4> codes{};
    for (size_t quad = 0; quad < 3; ++quad) {
      const uint32_t word = tile[4 + 3 * group + quad];
      codes[quad] = word & 63 * kEachByte;
      codes[3] |= (word >> 6 & 3 * kEachByte) << (2 * quad);
    }
    for (size_t quad = 0; quad < 4; ++quad) {
      file[place.low_word + quad] |= (codes[quad] & 15 * kEachByte) << place.low_shift;
      file[place.high_word + quad] |= (codes[quad] >> 4 & 3 * kEachByte) << place.high_shift;
    }
  }
  std::memcpy(block, file.data(), sizeof file);
}

}  // namespace tovrin::cpu
