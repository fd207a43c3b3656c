// For each format: its levels, its trials, and how its fields are packed. The layouts are with the decoders.
#include "quant/fit/fit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "quant/fit/blocks.h"
#include "quant/iq4_xs.h"
#include "quant/q4_0.h"
#include "quant/q4_1.h"
#include "quant/q4_k.h"
#include "quant/q5_0.h"
#include "quant/q5_1.h"
#include "quant/q5_k.h"
#include "quant/q6_k.h"
#include "quant/q8_0.h"
#include "quant/scaling.h"

namespace tovrin::fit {
namespace {

// Each includes the level of the greatest magnitude, where plain rounding puts the extreme weight.
constexpr auto kFourBitSweeps = std::to_array<Sweep>({{-9.25F, 0.25F, 12}, {6.25F, 0.375F, 4}});
constexpr auto kFiveBitSweeps = std::to_array<Sweep>({{-17.25F, 0.25F, 16}, {13.75F, 0.25F, 8}});
constexpr auto kSixBitSweeps = std::to_array<Sweep>({{-32.75F, 0.375F, 16}});
constexpr auto kEightBitSweeps = std::to_array<Sweep>({{127, -0.5F, 16}});
constexpr auto kIq4Sweeps = std::to_array<Sweep>({{-143, 4, 12}, {93, 4, 12}});

// Sets field `index` of an array of fields of `bits` bits, which was zero.
template <typename Array>
void put_field(Array& bytes, size_t index, size_t bits, int value) {
  const size_t in_one = 8 / bits;
  bytes[index / in_one] |= static_cast<uint8_t>((value & ((1 << bits) - 1)) << (index % in_one * bits));
}

// In each run of 2 * `stride` codes, byte i gets the low four bits of code i, and of code i + stride above them.
template <size_t kBytes>
std::array<uint8_t, kBytes> nibbles_of(const std::array<uint8_t, 2 * kBytes>& codes, size_t stride) {
  std::array<uint8_t, kBytes> nibbles{};
  for (size_t run = 0; run < kBytes; run += stride) {
    for (size_t i = 0; i < stride; ++i) {
      nibbles[run + i] = static_cast<uint8_t>((codes[2 * run + i] & 15) | codes[2 * run + stride + i] << 4);
    }
  }
  return nibbles;
}

std::array<uint8_t, 4> fifth_bits_of(const std::array<uint8_t, 32>& codes) {
  std::array<uint8_t, 4> bits{};
  for (size_t i = 0; i < codes.size(); ++i) put_field(bits, i, 1, codes[i] >> 4);
  return bits;
}

q4_k::Scales scales_of(const Fields<256>& fields) {
  q4_k::Scales scales{fields.scale, fields.offset, {}};
  for (size_t g = 0; g < 4; ++g) {
    scales.groups[g] = static_cast<uint8_t>(fields.group_scales[g] | fields.group_scales[g + 4] >> 4 << 6);
    scales.groups[g + 4] = static_cast<uint8_t>(fields.group_mins[g] | fields.group_mins[g + 4] >> 4 << 6);
    scales.groups[g + 8] = static_cast<uint8_t>((fields.group_scales[g + 4] & 15) | fields.group_mins[g + 4] << 4);
  }
  return scales;
}

q4_0::Block fit_q4_0(const Group& weights) {
  const auto fields = fit_scale<EvenLevels<-8, 7>>(weights, kFourBitSweeps);
  return {fields.scale, nibbles_of<16>(fields.codes, 16)};
}

q4_1::Block fit_q4_1(const Group& weights) {
  const auto fields = fit_scale_and_offset<EvenLevels<0, 15>>(weights);
  return {fields.scale, fields.offset, nibbles_of<16>(fields.codes, 16)};
}

q5_0::Block fit_q5_0(const Group& weights) {
  const auto fields = fit_scale<EvenLevels<-16, 15>>(weights, kFiveBitSweeps);
  return {fields.scale, fifth_bits_of(fields.codes), nibbles_of<16>(fields.codes, 16)};
}

q5_1::Block fit_q5_1(const Group& weights) {
  const auto fields = fit_scale_and_offset<EvenLevels<0, 31>>(weights);
  return {fields.scale, fields.offset, fifth_bits_of(fields.codes), nibbles_of<16>(fields.codes, 16)};
}

// Without -128, which kernels cannot negate.
q8_0::Block fit_q8_0(const Group& weights) {
  const auto fields = fit_scale<EvenLevels<-127, 127>>(weights, kEightBitSweeps);
  q8_0::Block block{fields.scale, {}};
  for (size_t i = 0; i < block.codes.size(); ++i) block.codes[i] = static_cast<int8_t>(fields.codes[i] - 127);
  return block;
}

iq4_nl::Block fit_iq4_nl(const Group& weights) {
  const auto fields = fit_scale<Iq4Levels>(weights, kIq4Sweeps);
  return {fields.scale, nibbles_of<16>(fields.codes, 16)};
}

iq4_xs::Block fit_iq4_xs(const Group& weights) {
  const auto fields = fit_group_scales<Iq4Levels, 32, 32>(weights, kIq4Sweeps);
  iq4_xs::Block block{fields.scale, {}, {}, nibbles_of<128>(fields.codes, 16)};
  for (size_t g = 0; g < 8; ++g) {
    put_field(block.scale_nibbles, g, 4, fields.group_scales[g] + 32);
    put_field(block.scale_tops, g, 2, (fields.group_scales[g] + 32) >> 4);
  }
  return block;
}

q4_k::Block fit_q4_k(const Group& weights) {
  const auto fields = fit_group_scales_and_minimums<EvenLevels<0, 15>>(weights);
  return {scales_of(fields), nibbles_of<128>(fields.codes, 32)};
}

q5_k::Block fit_q5_k(const Group& weights) {
  const auto fields = fit_group_scales_and_minimums<EvenLevels<0, 31>>(weights);
  q5_k::Block block{scales_of(fields), {}, nibbles_of<128>(fields.codes, 32)};
  for (size_t i = 0; i < 256; ++i) put_field(block.high_bits, i % 32 * 8 + i / 32, 1, fields.codes[i] >> 4);
  return block;
}

q6_k::Block fit_q6_k(const Group& weights) {
  const auto fields = fit_group_scales<EvenLevels<-32, 31>, 16, 128>(weights, kSixBitSweeps);
  q6_k::Block block{nibbles_of<128>(fields.codes, 64), {}, {}, fields.scale};
  for (size_t i = 0; i < 256; ++i) {
    put_field(block.high_bits, (i / 128 * 32 + i % 32) * 4 + i / 32 % 4, 2, fields.codes[i] >> 4);
  }
  for (size_t g = 0; g < 16; ++g) block.group_scales[g] = static_cast<int8_t>(fields.group_scales[g]);
  return block;
}

// Large weights count for somewhat more. Plain least squares would clip them to spare the many small ones.
template <size_t kWeights>
std::array<float, kWeights> costs_of(const float* weights, const float* importance) {
  float mean_square = kNegligible * kNegligible;
  for (size_t i = 0; i < kWeights; ++i) mean_square += weights[i] * weights[i] / kWeights;
  std::array<float, kWeights> costs{};
  for (size_t i = 0; i < kWeights; ++i) {
    costs[i] = std::sqrt(1 + weights[i] * weights[i] / mean_square) * (importance != nullptr ? importance[i] : 1);
  }
  return costs;
}

template <auto kFit>
void fit_blocks(std::span<const float> weights, std::span<const float> importance, std::byte* blocks) {
  using Block = decltype(kFit(Group{}));
  constexpr float kBeyondAnyFormat = 1e9F;
  TOVRIN_ASSERT(weights.size() % Block::kWeights == 0);
  for (size_t first = 0; first < weights.size(); first += Block::kWeights, blocks += sizeof(Block)) {
    Block block{};
    if (largest_magnitude_bits(&weights[first], Block::kWeights) > magnitude_bits(kBeyondAnyFormat)) {
      block.scale = float_to_half(std::numeric_limits<float>::quiet_NaN());
    } else {
      const auto costs = costs_of<Block::kWeights>(&weights[first], importance.empty() ? nullptr : &importance[first]);
      block = kFit({weights.subspan(first, Block::kWeights), costs});
    }
    std::memcpy(blocks, &block, sizeof(Block));
  }
}

struct Encoder {
  WeightFormat format;
  void (*fit)(std::span<const float> weights, std::span<const float> importance, std::byte* blocks);
};

constexpr auto kEncoders = std::to_array<Encoder>({
    {WeightFormat::Q8_0, fit_blocks<fit_q8_0>},
    {WeightFormat::Q6_K, fit_blocks<fit_q6_k>},
    {WeightFormat::Q5_1, fit_blocks<fit_q5_1>},
    {WeightFormat::Q5_K, fit_blocks<fit_q5_k>},
    {WeightFormat::Q5_0, fit_blocks<fit_q5_0>},
    {WeightFormat::Q4_1, fit_blocks<fit_q4_1>},
    {WeightFormat::Q4_K, fit_blocks<fit_q4_k>},
    {WeightFormat::Q4_0, fit_blocks<fit_q4_0>},
    {WeightFormat::IQ4_NL, fit_blocks<fit_iq4_nl>},
    {WeightFormat::IQ4_XS, fit_blocks<fit_iq4_xs>},
});

}  // namespace
}  // namespace tovrin::fit

namespace tovrin {

std::vector<WeightFormat> fitted_formats() {
  std::vector formats{WeightFormat::F32, WeightFormat::F16, WeightFormat::BF16};
  for (const fit::Encoder& encoder : fit::kEncoders) formats.push_back(encoder.format);
  return formats;
}

void fit_row(WeightFormat format, std::span<const float> weights, std::span<const float> importance,
             std::byte* blocks) {
  if (const FormatInfo& info = format_info(format); info.is_float()) return info.encode(weights, blocks);
  const auto encoder = std::ranges::find(fit::kEncoders, format, &fit::Encoder::format);
  TOVRIN_ASSERT(encoder != fit::kEncoders.end() && (importance.empty() || importance.size() == weights.size()));
  encoder->fit(weights, importance, blocks);
}

}  // namespace tovrin
