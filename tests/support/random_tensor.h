// Tensors held in memory.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "base/half.h"
#include "formats/tensor.h"

namespace tovrin::test {

inline Tensor tensor_of(std::string name, WeightFormat format, size_t rows, size_t columns,
                        std::vector<std::byte> bytes) {
  const size_t row_bytes = format_info(format).row_bytes(columns);
  const auto shared = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return {std::move(name), format, rows, columns, [shared, row_bytes](size_t first, size_t count, std::byte* out) {
            std::memcpy(out, shared->data() + first * row_bytes, count * row_bytes);
          }};
}

inline Tensor float_tensor(std::string name, size_t rows, const std::vector<float>& weights,
                           WeightFormat format = WeightFormat::F32) {
  std::vector<std::byte> bytes(format_info(format).row_bytes(weights.size()));
  format_info(format).encode(weights, bytes.data());
  return tensor_of(std::move(name), format, rows, weights.size() / rows, std::move(bytes));
}

inline std::vector<float> random_floats(std::mt19937& random, size_t count, float spread, float centre = 0) {
  std::vector<float> values(count);
  for (float& value : values) value = centre + spread * (static_cast<float>(random() % 20001) / 10000 - 1);
  return values;
}

// Leaves the rest of the block as it is. MXFP4 gets a power of two.
inline void set_scale(WeightFormat format, std::byte* block, float scale) {
  using enum WeightFormat;
  const uint16_t halves[] = {float_to_half(scale), float_to_half(scale * 7.5F)};
  if (format == MXFP4) {
    block[0] = static_cast<std::byte>(std::ilogb(scale) + 128);
  } else if (format == A4_64H) {
    const uint16_t fields[] = {halves[0], float_to_half(scale * 0.7F)};
    std::memcpy(block, fields, sizeof fields);
  } else if (!format_info(format).is_gguf()) {
    const float fields[] = {scale, scale * 0.7F};
    std::memcpy(block, fields, sizeof fields);
  } else if (format == IQ1_M) {
    for (size_t i = 0; i < 4; ++i) {
      block[49 + 2 * i] = (block[49 + 2 * i] & std::byte{15}) | static_cast<std::byte>(halves[0] >> 4 * i << 4);
    }
  } else {
    const size_t bytes = std::ranges::count(std::array{Q4_1, Q5_1, Q2_K, Q4_K, Q5_K}, format) > 0 ? 4 : 2;
    const bool is_last = format == Q2_K || format == Q3_K || format == Q6_K;
    std::memcpy(block + (is_last ? format_info(format).block_bytes - bytes : 0), halves, bytes);
  }
}

// Quantised blocks are random bytes, or all `fill`, under scales that give weights of about `spread`.
inline Tensor random_tensor(std::mt19937& random, std::string name, WeightFormat format, size_t rows, size_t columns,
                            float spread, std::optional<uint8_t> fill = std::nullopt) {
  const FormatInfo& info = format_info(format);
  if (info.is_float())
    return float_tensor(std::move(name), rows, random_floats(random, rows * columns, spread), format);

  std::vector<std::byte> bytes(rows * info.row_bytes(columns));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(fill ? *fill : random());
  std::vector<float> decoded(info.block_weights);
  for (size_t at = 0; at < bytes.size(); at += info.block_bytes) {
    set_scale(format, &bytes[at], 1);
    info.decode(&bytes[at], decoded);
    float greatest = 1;
    for (const float weight : decoded) greatest = std::max(greatest, std::abs(weight));
    set_scale(format, &bytes[at],
              (random() % 2 == 0 ? spread : -spread) * random_floats(random, 1, 0.3F, 1.3F)[0] / greatest);
  }
  return tensor_of(std::move(name), format, rows, columns, std::move(bytes));
}

}  // namespace tovrin::test
