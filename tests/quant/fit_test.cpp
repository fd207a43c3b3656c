#include "quant/fit/fit.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <random>
#include <vector>

#include "quant/iq4_nl.h"
#include "support/support.h"

namespace tovrin {
namespace {

std::vector<WeightFormat> searched_formats() {
  std::vector<WeightFormat> formats = fitted_formats();
  std::erase_if(formats, [](WeightFormat format) { return format_info(format).is_float(); });
  return formats;
}

std::vector<float> after_fitting(WeightFormat format, std::vector<float> weights,
                                 const std::vector<float>& importance = {}) {
  const FormatInfo& info = format_info(format);
  std::vector<std::byte> blocks(info.row_bytes(weights.size()) + 1, std::byte{0xff});
  fit_row(format, weights, importance, blocks.data() + 1);  // Blocks need no alignment.
  info.decode(blocks.data() + 1, weights);
  return weights;
}

std::vector<float> bell_weights(size_t count, float spread) {
  std::mt19937 random(1);
  std::normal_distribution<float> bell(0, spread);
  std::vector<float> weights(count);
  std::ranges::generate(weights, [&] { return bell(random); });
  return weights;
}

// Over every `stride`th weight.
double squared_error(const std::vector<float>& a, const std::vector<float>& b, size_t stride = 1) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); i += stride) sum += std::pow(double{a[i]} - b[i], 2);
  return sum;
}

struct Grid {
  std::vector<float> levels;
  size_t group = 32;
  bool has_offset = false;
};

Grid grid_of(WeightFormat format) {
  using enum WeightFormat;
  const auto from = [](int first, int last) {
    std::vector<float> levels;
    for (int level = first; level <= last; ++level) levels.push_back(static_cast<float>(level));
    return levels;
  };
  const std::vector<float> iq4(std::begin(iq4_nl::kValues), std::end(iq4_nl::kValues));
  const std::map<WeightFormat, Grid> grids{{Q8_0, {from(-127, 127)}},
                                           {Q6_K, {from(-32, 31), 16}},
                                           {Q5_0, {from(-16, 15)}},
                                           {Q4_0, {from(-8, 7)}},
                                           {Q5_1, {from(0, 31), 32, true}},
                                           {Q5_K, {from(0, 31), 32, true}},
                                           {Q4_1, {from(0, 15), 32, true}},
                                           {Q4_K, {from(0, 15), 32, true}},
                                           {IQ4_NL, {iq4}},
                                           {IQ4_XS, {iq4}}};
  return grids.at(format);
}

// Each group's extremes become the ends of the grid, under scales that are not rounded at all.
std::vector<float> plainly_rounded(const Grid& grid, std::vector<float> weights) {
  for (size_t first = 0; first < weights.size(); first += grid.group) {
    const std::span group = std::span(weights).subspan(first, grid.group);
    const auto [least, most] = std::ranges::minmax(group);
    const float offset = grid.has_offset ? least : 0;
    const float step =
        grid.has_offset ? (most - least) / grid.levels.back() : (-least > most ? least : most) / grid.levels.front();
    for (float& weight : group) {
      const auto distance = [&](float level) { return std::abs(offset + step * level - weight); };
      weight = offset + step * std::ranges::min(grid.levels, {}, distance);
    }
  }
  return weights;
}

TEST(FittedFormats, LoseLessThanPlainRoundingWithExactScales) {
  const std::vector<float> weights = bell_weights(8192, 0.05F);
  for (const WeightFormat format : searched_formats()) {
    EXPECT_LT(squared_error(after_fitting(format, weights), weights),
              squared_error(plainly_rounded(grid_of(format), weights), weights))
        << format_info(format).name;
  }
}

// As a model has them that was trained for the format, and published in floats. Every code is in every position.
TEST(FittedFormats, KeepWeightsThatLieOnTheirGrid) {
  for (const WeightFormat format : searched_formats()) {
    const Grid grid = grid_of(format);
    std::mt19937 random(1);
    std::vector<float> weights(4096);
    for (size_t i = 0; i < weights.size(); ++i) {
      const size_t ends[] = {0, grid.levels.size() - 1};
      const float level = grid.levels[i % grid.group < 2 ? ends[i % grid.group] : random() % grid.levels.size()];
      weights[i] = (grid.has_offset ? 63 * (level - 4) : level) / 1024;
    }
    EXPECT_THAT(after_fitting(format, weights), testing::Pointwise(testing::FloatEq(), weights))
        << format_info(format).name;
  }
}

TEST(FittedFormats, SpareTheImportantColumns) {
  const std::vector<float> weights = bell_weights(8192, 0.05F);
  std::vector<float> importance(weights.size(), 1);
  for (size_t i = 0; i < importance.size(); i += 32) importance[i] = 64;
  for (const WeightFormat format : searched_formats()) {
    EXPECT_LT(squared_error(after_fitting(format, weights, importance), weights, 32),
              squared_error(after_fitting(format, weights), weights, 32) / 2)
        << format_info(format).name;
  }
}

// Four bits leave about 8% of a bell curve's spread, and fp16's subnormal scales must not add much to it.
TEST(FittedFormats, CopeWithAnyShapeOfBlock) {
  std::vector<std::vector<float>> blocks{std::vector(256, 0.25F), std::vector(256, -0.25F), std::vector(256, 0.0F),
                                         bell_weights(256, 1e-4F), bell_weights(256, 1e3F)};
  blocks.emplace_back(256, 0.0F).at(77) = 3;
  blocks.emplace_back(256, 0.0F).at(77) = -3;
  for (float& weight : blocks.emplace_back(bell_weights(256, 0.1F))) weight += 1;
  std::fill_n(blocks.emplace_back(bell_weights(256, 1)).begin(), 64, 1e-30F);
  for (const WeightFormat format : searched_formats()) {
    for (size_t i = 0; i < blocks.size(); ++i) {
      EXPECT_LE(squared_error(after_fitting(format, blocks[i]), blocks[i]),
                0.12 * 0.12 * squared_error(blocks[i], std::vector(256, 0.0F)))
          << format_info(format).name << ", block " << i;
    }
    EXPECT_THAT(after_fitting(format, std::vector(256, 1e-40F)), testing::Each(0.0F)) << format_info(format).name;
  }
}

TEST(FittedFormats, KeepDamageAndOverflowVisible) {
  using Limits = std::numeric_limits<float>;
  for (const WeightFormat format : searched_formats()) {
    for (const float bad : {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), Limits::max(), 9e8F, -9e8F}) {
      std::vector<float> weights = bell_weights(256, 1);
      weights[100] = bad;
      EXPECT_FALSE(std::isfinite(after_fitting(format, weights)[100])) << format_info(format).name << ", " << bad;
    }
  }
}

}  // namespace
}  // namespace tovrin
