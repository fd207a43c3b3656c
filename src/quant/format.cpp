#include "quant/format.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/string_utils.h"
#include "quant/affine.h"
#include "quant/bf16.h"
#include "quant/f16.h"
#include "quant/f32.h"
#include "quant/iq1_m.h"
#include "quant/iq1_s.h"
#include "quant/iq2_s.h"
#include "quant/iq2_xs.h"
#include "quant/iq2_xxs.h"
#include "quant/iq3_s.h"
#include "quant/iq3_xxs.h"
#include "quant/iq4_nl.h"
#include "quant/iq4_xs.h"
#include "quant/mxfp4.h"
#include "quant/q2_k.h"
#include "quant/q3_k.h"
#include "quant/q4_0.h"
#include "quant/q4_1.h"
#include "quant/q4_k.h"
#include "quant/q5_0.h"
#include "quant/q5_1.h"
#include "quant/q5_k.h"
#include "quant/q6_k.h"
#include "quant/q8_0.h"

namespace tovrin {
namespace {

static_assert(std::endian::native == std::endian::little, "blocks are copied straight from little-endian files");

template <typename Block>
void decode_blocks(const std::byte* blocks, std::span<float> weights) {
  TOVRIN_ASSERT(weights.size() % Block::kWeights == 0);
  for (size_t i = 0; i < weights.size() / Block::kWeights; ++i) {
    Block block;
    std::memcpy(&block, blocks + i * sizeof(Block), sizeof(Block));
    block.decode(weights.data() + i * Block::kWeights);
  }
}

template <typename Block>
void encode_blocks(std::span<const float> weights, std::byte* blocks) {
  TOVRIN_ASSERT(weights.size() % Block::kWeights == 0);
  for (size_t i = 0; i < weights.size() / Block::kWeights; ++i) {
    const Block block = Block::encode(weights.data() + i * Block::kWeights);
    std::memcpy(blocks + i * sizeof(Block), &block, sizeof(Block));
  }
}

template <typename Block>
constexpr FormatInfo describe(WeightFormat format, std::string_view name) {
  FormatInfo info{format, name, Block::kWeights, sizeof(Block), decode_blocks<Block>, nullptr};
  if constexpr (requires(const float* weights) { Block::encode(weights); }) info.encode = encode_blocks<Block>;
  return info;
}

// Up to MXFP4, the layouts are ggml's.
constexpr std::array kFormats{
    describe<f32::Block>(WeightFormat::F32, "F32"),
    describe<f16::Block>(WeightFormat::F16, "F16"),
    describe<bf16::Block>(WeightFormat::BF16, "BF16"),
    describe<q4_0::Block>(WeightFormat::Q4_0, "Q4_0"),
    describe<q4_1::Block>(WeightFormat::Q4_1, "Q4_1"),
    describe<q5_0::Block>(WeightFormat::Q5_0, "Q5_0"),
    describe<q5_1::Block>(WeightFormat::Q5_1, "Q5_1"),
    describe<q8_0::Block>(WeightFormat::Q8_0, "Q8_0"),
    describe<q2_k::Block>(WeightFormat::Q2_K, "Q2_K"),
    describe<q3_k::Block>(WeightFormat::Q3_K, "Q3_K"),
    describe<q4_k::Block>(WeightFormat::Q4_K, "Q4_K"),
    describe<q5_k::Block>(WeightFormat::Q5_K, "Q5_K"),
    describe<q6_k::Block>(WeightFormat::Q6_K, "Q6_K"),
    describe<iq1_s::Block>(WeightFormat::IQ1_S, "IQ1_S"),
    describe<iq1_m::Block>(WeightFormat::IQ1_M, "IQ1_M"),
    describe<iq2_xxs::Block>(WeightFormat::IQ2_XXS, "IQ2_XXS"),
    describe<iq2_xs::Block>(WeightFormat::IQ2_XS, "IQ2_XS"),
    describe<iq2_s::Block>(WeightFormat::IQ2_S, "IQ2_S"),
    describe<iq3_xxs::Block>(WeightFormat::IQ3_XXS, "IQ3_XXS"),
    describe<iq3_s::Block>(WeightFormat::IQ3_S, "IQ3_S"),
    describe<iq4_nl::Block>(WeightFormat::IQ4_NL, "IQ4_NL"),
    describe<iq4_xs::Block>(WeightFormat::IQ4_XS, "IQ4_XS"),
    describe<mxfp4::Block>(WeightFormat::MXFP4, "MXFP4"),
    describe<affine::Block<4, 32>>(WeightFormat::A4_32, "A4_32"),
    describe<affine::Block<4, 64>>(WeightFormat::A4_64, "A4_64"),
    describe<affine::Block<4, 64, uint16_t>>(WeightFormat::A4_64H, "A4_64H"),
    describe<affine::Block<4, 128>>(WeightFormat::A4_128, "A4_128"),
    describe<affine::Block<8, 32>>(WeightFormat::A8_32, "A8_32"),
    describe<affine::Block<8, 64>>(WeightFormat::A8_64, "A8_64"),
};

}  // namespace

std::span<const FormatInfo> weight_formats() { return kFormats; }

const FormatInfo& format_info(WeightFormat format) {
  const auto info = std::ranges::find(kFormats, format, &FormatInfo::format);
  TOVRIN_ASSERT(info != kFormats.end());
  return *info;
}

std::optional<WeightFormat> find_format(std::string_view name) {
  for (const FormatInfo& info : kFormats) {
    if (equal_ignoring_case(info.name, name)) return info.format;
  }
  return std::nullopt;
}

}  // namespace tovrin
