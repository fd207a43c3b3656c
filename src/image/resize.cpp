// This rounds where Pillow 13 does: the weights to 22 bits, and the pixels to bytes after each axis. The upright
// picture's width goes first, unless its height loses over twice as many pixels.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "image/picture.h"

namespace tovrin {
namespace {

constexpr int kWeightBits = 22;

// The pixels of a line that one new pixel is made of.
struct Taps {
  size_t first = 0;
  std::vector<int32_t> weights;
};

Taps taps_of(size_t pixel, size_t from, size_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double radius = std::max(step, 1.0);
  const double centre = (static_cast<double>(pixel) + 0.5) * step;
  Taps taps{static_cast<size_t>(std::max(centre - radius + 0.5, 0.0))};
  std::vector<double> heights;
  const size_t end = std::min(static_cast<size_t>(std::floor(centre + radius + 0.5)), from);
  for (size_t at = taps.first; at < end; ++at) {
    heights.push_back(std::max(1 - std::abs(static_cast<double>(at) + 0.5 - centre) / radius, 0.0));
  }
  const double total = std::accumulate(heights.begin(), heights.end(), 0.0);
  for (const double height : heights)
    taps.weights.push_back(static_cast<int32_t>(std::lround(std::ldexp(height / total, kWeightBits))));
  return taps;
}

// From [lines][from][depth] to [lines][to][depth].
std::vector<uint8_t> stretch(const std::vector<uint8_t>& in, size_t lines, size_t from, size_t to, size_t depth) {
  std::vector<Taps> all;
  all.reserve(to);
  for (size_t pixel = 0; pixel < to; ++pixel) all.push_back(taps_of(pixel, from, to));
  std::vector<uint8_t> out(lines * to * depth);
  uint8_t* next = out.data();
  for (size_t line = 0; line < lines; ++line) {
    for (const Taps& taps : all) {
      const uint8_t* first = &in[(line * from + taps.first) * depth];
      for (size_t i = 0; i < depth; ++i) {
        int32_t sum = 1 << (kWeightBits - 1);
        for (size_t tap = 0; tap < taps.weights.size(); ++tap) sum += taps.weights[tap] * first[tap * depth + i];
        *next++ = static_cast<uint8_t>(std::min(sum >> kWeightBits, 255));
      }
    }
  }
  return out;
}

}  // namespace

// Turning comes last, when the picture is small.
Picture resized(const Picture& picture, size_t width, size_t height) {
  const int turn = picture.orientation;
  const bool is_on_its_side = turn > 4;
  const size_t columns = is_on_its_side ? height : width;
  const size_t rows = is_on_its_side ? width : height;
  const auto loss = [](size_t from, size_t to) { return std::max(from, to) - to; };
  const size_t lost_columns = loss(picture.width, columns);
  const size_t lost_rows = loss(picture.height, rows);
  const std::vector<uint8_t> small =
      (is_on_its_side ? lost_columns <= 2 * lost_rows : lost_rows > 2 * lost_columns)
          ? stretch(stretch(picture.rgb, 1, picture.height, rows, 3 * picture.width), rows, picture.width, columns, 3)
          : stretch(stretch(picture.rgb, picture.height, picture.width, columns, 3), 1, picture.height, rows,
                    3 * columns);

  const bool starts_right = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const bool starts_below = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  Picture upright{width, height, std::vector<uint8_t>(small.size())};
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      const size_t from =
          (starts_below ? rows - 1 - row : row) * columns + (starts_right ? columns - 1 - column : column);
      const size_t to = is_on_its_side ? column * width + row : row * width + column;
      std::copy_n(&small[3 * from], 3, &upright.rgb[3 * to]);
    }
  }
  return upright;
}

}  // namespace tovrin
