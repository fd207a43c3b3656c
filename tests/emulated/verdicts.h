// Runs every comparison for an instruction set. Each line of output is "SET CHECK EFFORT: ok", or names the first
// mismatch.
#pragma once

#include <array>
#include <bit>

#include "backends/cpu/check/comparison.h"

namespace tovrin::cpu {

// The program supplies this.
void print(std::string_view text);

inline void print(size_t number) {
  if (number >= 10) print(number / 10);
  print(std::string_view("0123456789").substr(number % 10, 1));
}

inline void print(float number) {
  print("bits 0x");
  for (int shift = 28; shift >= 0; shift -= 4) {
    print(std::string_view("0123456789abcdef").substr(std::bit_cast<uint32_t>(number) >> shift & 15, 1));
  }
}

template <typename... Parts>
void print_all(const Parts&... parts) {
  (print(parts), ...);
}

inline void check_set(std::string_view name, const Kernels& kernels, Effort effort) {
  alignas(64) std::array<std::byte, KernelComparison::kMemoryBytes> memory;
  KernelComparison comparison(kernels, effort, memory.data());
  const auto report = [&](const std::optional<Mismatch>& mismatch, const auto&... check) {
    print_all(name, " ", check..., effort == Effort::kQuick ? " quick: " : " thorough: ");
    if (!mismatch) return print("ok\n");
    print_all(mismatch->kernel, " of size ", mismatch->size, " gave ", mismatch->found, " instead of ",
              mismatch->expected, " at ", mismatch->index, "\n");
  };

  for (const FormatInfo& format : weight_formats()) report(comparison.products(format.format), format.name);
  report(comparison.rows(), "rows");
  for (const WeightFormat keys : {WeightFormat::F16, WeightFormat::Q8_0}) {
    for (const WeightFormat values : {WeightFormat::F16, WeightFormat::Q8_0}) {
      report(comparison.attention(keys, values), "attention-", format_info(keys).name, "-", format_info(values).name);
    }
  }
  report(comparison.delta_net(), "delta-net");
}

}  // namespace tovrin::cpu
