#include "formats/mllm/scale_repair.h"

#include <algorithm>
#include <cstring>

#include "base/half.h"

namespace tovrin::mllm {
namespace {

// Calls `use(half)` for each fp16 field of the blocks, and stores what it returns.
void for_each_scale(WeightFormat format, std::span<std::byte> blocks, const auto& use) {
  using enum WeightFormat;
  const size_t block_bytes = format_info(format).block_bytes;
  const size_t field_bytes = format == Q4_K || format == Q2_K ? 4 : 2;
  const size_t first = format == Q6_K || format == Q3_K || format == Q2_K ? block_bytes - field_bytes : 0;
  for (size_t block = first; block < blocks.size(); block += block_bytes) {
    for (size_t at = block; at < block + field_bytes; at += 2) {
      uint16_t half = 0;
      std::memcpy(&half, &blocks[at], sizeof half);
      half = use(half);
      std::memcpy(&blocks[at], &half, sizeof half);
    }
  }
}

bool may_be_bits(float scale) { return scale >= 0 && scale <= UINT16_MAX && scale == static_cast<uint16_t>(scale); }

}  // namespace

bool has_corrupt_scales(const Tensor& tensor) {
  constexpr size_t kSamples = 16;
  constexpr float kAboveAnySoundScale = 16;
  if (format_info(tensor.format).is_float()) return false;
  std::vector<std::byte> row(tensor.row_bytes());
  bool all_may_be_bits = true;
  float greatest = 0;
  for (size_t sample = 0; sample < kSamples && all_may_be_bits; ++sample) {
    tensor.read_rows((tensor.rows - 1) * sample / (kSamples - 1), 1, row.data());
    for_each_scale(tensor.format, row, [&](uint16_t half) {
      all_may_be_bits &= may_be_bits(half_to_float(half));
      greatest = std::max(greatest, half_to_float(half));
      return half;
    });
  }
  return all_may_be_bits && greatest >= kAboveAnySoundScale;
}

Tensor with_repaired_scales(const Tensor& tensor) {
  Tensor repaired = tensor;
  repaired.read_rows = [tensor](size_t first_row, size_t count, std::byte* out) {
    tensor.read_rows(first_row, count, out);
    for_each_scale(tensor.format, {out, count * tensor.row_bytes()}, [](uint16_t half) {
      const float bits = half_to_float(half);
      return may_be_bits(bits) ? static_cast<uint16_t>(bits) : half;
    });
  };
  return repaired;
}

}  // namespace tovrin::mllm
