// An instruction set's kernels against the portable ones, on seeded data.
//
// This also runs on an emulated machine with no operating system (tests/emulated). So it allocates nothing, throws
// nothing, and needs only the few functions of the C library that boot.S has there.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/workspace.h"

namespace tovrin::cpu {

// kQuick runs each kernel at a few sizes. kThorough takes every count of tokens and tiles, every tail, extreme codes
// and NaN.
enum class Effort { kQuick, kThorough };

struct Mismatch {
  std::string_view kernel;  // its name in Kernels or FormatKernels
  size_t size = 0;          // tokens or elements
  size_t index = 0;         // in the results
  float found = 0;
  float expected = 0;
};

// Each function returns the first mismatch, and gives the same answer whatever ran before it.
class KernelComparison {
 public:
  static constexpr size_t kMemoryBytes = size_t{1} << 20;

  // `memory` has kMemoryBytes, aligned to 64.
  KernelComparison(const Kernels& tested, Effort effort, std::byte* memory)
      : tested_(tested), thorough_(effort == Effort::kThorough), memory_(memory) {}

  std::optional<Mismatch> products(WeightFormat format);
  std::optional<Mismatch> rows();
  std::optional<Mismatch> attention(WeightFormat key_format, WeightFormat value_format);
  std::optional<Mismatch> delta_net();

 private:
  class ProductCase;

  // Memory, random numbers and the verdict of one comparison.
  class Trial {
   public:
    Trial(const Kernels& tested, std::byte* memory) : tested_(tested), carver_(memory) {}

    template <typename T>
    T* take(size_t count) {
      T* array = carver_.take<T>(count);
      TOVRIN_ASSERT(carver_.bytes() <= kMemoryBytes);
      return array;
    }

    // Knuth's MMIX generator, whose high bits are the good ones.
    uint32_t random() {
      seed_ = seed_ * 6364136223846793005U + 1442695040888963407U;
      return static_cast<uint32_t>(seed_ >> 32);
    }

    // Evenly spread over [-limit, limit).
    float* random_floats(size_t count, float limit);

    // A NaN is close only to another.
    void expect_close(std::string_view kernel, size_t size, size_t index, float found, float expected, float tolerance);

    // Calls `run(kernels, out)` for each side, with `count` floats of `start` or of rubbish in `out`. Writing past them
    // is a mismatch too.
    template <typename Run>
    void compare(std::string_view kernel, size_t count, float tolerance, const Run& run, const float* start = nullptr) {
      const Carver before = carver_;
      float* found = results(count, start);
      float* expected = results(count, start);
      run(tested_, found);
      run(kPortableKernels, expected);
      for (size_t i = 0; i < count + kGuardFloats; ++i)
        expect_close(kernel, count, i, found[i], expected[i], tolerance);
      carver_ = before;
    }

    std::optional<Mismatch> mismatch;

   private:
    static constexpr size_t kGuardFloats = 16;

    float* results(size_t count, const float* start);

    const Kernels& tested_;
    Carver carver_;
    uint64_t seed_ = 1;
  };

  // How far apart two computations can end, if each rounds `steps` times among numbers of at most `magnitude`.
  static constexpr float rounding(size_t steps, float magnitude) {
    return 2 * static_cast<float>(steps) * 0x1p-24F * magnitude;
  }

  std::optional<Mismatch> attention(const AttentionState& state, size_t queries, size_t keys, size_t window);
  std::optional<Mismatch> delta_net(const DeltaNetSettings& state, size_t tokens);

  const Kernels& tested_;
  bool thorough_;
  std::byte* memory_;
};

}  // namespace tovrin::cpu
