#include "quant/format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "base/file.h"
#include "support/support.h"

namespace tovrin {
namespace {

using testing::Each;

template <typename T>
std::vector<T> load(std::string_view name, std::string_view extension) {
  const std::string bytes = read_file(test::data_path(fmt::format("quant/{}.{}", name, extension)), 1 << 20);
  std::vector<T> values(bytes.size() / sizeof(T));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

std::vector<float> round_trip(WeightFormat format, std::vector<float> weights) {
  const FormatInfo& info = format_info(format);
  std::vector<std::byte> blocks(info.row_bytes(weights.size()));
  info.encode(weights, blocks.data());
  info.decode(blocks.data(), weights);
  return weights;
}

TEST(WeightFormats, DecodeToTheSameBitsAsTheGgufPackage) {
  for (const FormatInfo& info : weight_formats()) {
    if (!info.is_gguf()) continue;  // tests/formats holds the others against MNN
    const std::vector<uint32_t> expected = load<uint32_t>(info.name, "decoded");
    std::vector<std::byte> blocks = load<std::byte>(info.name, "blocks");
    ASSERT_EQ(blocks.size(), info.row_bytes(expected.size())) << info.name;
    blocks.insert(blocks.begin(), std::byte{});  // Blocks need no alignment.

    std::vector<float> weights(expected.size());
    info.decode(blocks.data() + 1, weights);
    for (size_t i = 0; i < weights.size(); ++i) {
      ASSERT_EQ(std::bit_cast<uint32_t>(weights[i]), expected[i]) << info.name << ", weight " << i;
    }
  }
}

// Enough blocks to meet every entry of a codebook.
TEST(WeightFormats, DecodeManyBlocksToTheChecksumOfTheGgufPackage) {
  for (const FormatInfo& info : weight_formats()) {
    if (!info.is_gguf()) continue;
    std::mt19937 random(1);
    std::vector<std::byte> blocks(2048 * info.block_bytes);
    for (std::byte& byte : blocks) byte = static_cast<std::byte>(random());
    std::vector<float> weights(2048 * info.block_weights);
    info.decode(blocks.data(), weights);
    uint64_t sum = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      sum += (2 * i + 1) * (std::isfinite(weights[i]) ? std::bit_cast<uint32_t>(weights[i]) : 1);
    }
    EXPECT_EQ(sum, load<uint64_t>(info.name, "checksum").at(0)) << info.name;
  }
}

TEST(WeightFormats, EncodeToTheSameBytesAsTheGgufPackage) {
  const std::vector<float> weights = load<float>("weights", "f32");
  for (const FormatInfo& info : weight_formats()) {
    if (info.encode == nullptr) continue;
    const std::vector<std::byte> expected = load<std::byte>(info.name, "encoded");
    std::vector<std::byte> blocks(info.row_bytes(weights.size()) + 1);
    info.encode(weights, blocks.data() + 1);
    EXPECT_TRUE(std::ranges::equal(std::span(blocks).subspan(1), expected)) << info.name;
  }
}

TEST(WeightFormats, NonFiniteWeightsStayVisible) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (const FormatInfo& info : weight_formats()) {
    if (info.encode == nullptr) continue;
    for (const float bad : {kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN()}) {
      for (size_t position = 0; position < 32; ++position) {
        std::vector<float> weights(32, 0.25F);
        weights[position] = bad;
        ASSERT_FALSE(std::isfinite(round_trip(info.format, weights)[position])) << info.name << ", " << bad;
      }
    }
  }
}

TEST(WeightFormats, ScalesBeyondFp16BecomeZeroOrNonFinite) {
  for (const WeightFormat format : {WeightFormat::Q4_0, WeightFormat::Q8_0}) {
    for (const float tiny : {1e-45F, 1e-40F, 3e-38F, 1e-36F}) {
      EXPECT_THAT(round_trip(format, std::vector(32, tiny)), Each(0.0F));
    }
    EXPECT_FALSE(std::isfinite(round_trip(format, std::vector(32, std::numeric_limits<float>::max()))[0]));
  }
}

TEST(WeightFormats, AreFoundByNameInAnyLetterCase) {
  EXPECT_EQ(find_format("q4_k"), WeightFormat::Q4_K);
  EXPECT_EQ(find_format("Bf16"), WeightFormat::BF16);
  EXPECT_EQ(find_format("Q4_K_M"), std::nullopt);
}

}  // namespace
}  // namespace tovrin
