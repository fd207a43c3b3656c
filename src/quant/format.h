#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace tovrin {

// Up to MXFP4, the values are GGUF's type ids.
enum class WeightFormat : uint8_t {
  F32 = 0,
  F16 = 1,
  Q4_0 = 2,
  Q4_1 = 3,
  Q5_0 = 6,
  Q5_1 = 7,
  Q8_0 = 8,
  Q2_K = 10,
  Q3_K = 11,
  Q4_K = 12,
  Q5_K = 13,
  Q6_K = 14,
  IQ2_XXS = 16,
  IQ2_XS = 17,
  IQ3_XXS = 18,
  IQ1_S = 19,
  IQ4_NL = 20,
  IQ3_S = 21,
  IQ2_S = 22,
  IQ4_XS = 23,
  IQ1_M = 29,
  BF16 = 30,
  MXFP4 = 39,
  A4_32 = 64,  // these are explained in affine.h
  A4_64,
  A4_64H,
  A4_128,
  A8_32,
  A8_64,
};

// A row of weights is a whole number of blocks. Blocks need no alignment.
struct FormatInfo {
  WeightFormat format;
  std::string_view name;
  size_t block_weights;
  size_t block_bytes;
  void (*decode)(const std::byte* blocks, std::span<float> weights);
  void (*encode)(std::span<const float> weights, std::byte* blocks);  // null where we only read the format

  bool is_float() const { return block_weights == 1; }
  bool is_gguf() const { return format < WeightFormat::A4_32; }
  size_t row_bytes(size_t columns) const { return columns / block_weights * block_bytes; }
};

std::span<const FormatInfo> weight_formats();
const FormatInfo& format_info(WeightFormat format);
std::optional<WeightFormat> find_format(std::string_view name);  // in any letter case

}  // namespace tovrin
