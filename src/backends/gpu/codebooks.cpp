#include "backends/gpu/codebooks.h"

#include <span>

#include "quant/codebook.h"
#include "quant/iq4_nl.h"
#include "quant/mxfp4.h"

namespace tovrin::gpu {
namespace {

// `words` for each entry, whose byte i is `byte(entry, i)`.
template <typename Byte>
std::vector<uint32_t> book_of(std::span<const uint16_t> grid, size_t words, const Byte& byte) {
  std::vector<uint32_t> book(grid.size() * words);
  for (size_t i = 0; i < 4 * book.size(); ++i) {
    book[i / 4] |= static_cast<uint32_t>(byte(grid[i / 4 / words], i % (4 * words))) << i % 4 * 8;
  }
  return book;
}

std::vector<uint32_t> nibble_book(const auto& values) {
  std::vector<uint32_t> book(256);
  for (size_t i = 0; i < book.size(); ++i) book[i] = (values[i % 16] & 255U) | (values[i / 16] & 255U) << 16;
  return book;
}

}  // namespace

std::vector<uint32_t> make_book(WeightFormat format) {
  using enum WeightFormat;
  const auto iq2 = [](uint16_t entry, size_t i) { return kIq2Levels[level_of_8(entry, i)]; };
  switch (format) {
    case IQ1_S:
    case IQ1_M:
      return book_of(grids::kIq1, 1,
                     [](uint16_t entry, size_t i) { return level_of_8(entry, i) | level_of_8(entry, i + 4) << 4; });
    case IQ2_XXS:
      return book_of(grids::kIq2Xxs, 2, iq2);
    case IQ2_XS:
      return book_of(grids::kIq2Xs, 2, iq2);
    case IQ2_S:
      return book_of(grids::kIq2S, 2, iq2);
    case IQ3_XXS:
      return book_of(grids::kIq3Xxs, 1, [](uint16_t entry, size_t i) { return kIq3XxsLevels[level_of_4(entry, i)]; });
    case IQ3_S:
      return book_of(grids::kIq3S, 1, [](uint16_t entry, size_t i) { return 2 * level_of_4(entry, i) + 1; });
    case IQ4_NL:
    case IQ4_XS:
      return nibble_book(iq4_nl::kValues);
    case MXFP4:
      return nibble_book(mxfp4::kValues);
    default:
      return {};
  }
}

}  // namespace tovrin::gpu
