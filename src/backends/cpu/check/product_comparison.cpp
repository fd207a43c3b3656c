// A format's products. All instruction sets round activations to the same codes and add integers exactly, so only the
// order of fp32 operations separates them. Within one set, every kernel and size must give the same bits.
#include <array>
#include <cmath>
#include <cstring>

#include "backends/cpu/check/comparison.h"
#include "backends/cpu/tiles.h"

namespace tovrin::cpu {

class KernelComparison::ProductCase {
 public:
  ProductCase(const KernelComparison& comparison, const FormatKernels& tested)
      : trial_(comparison.tested_, comparison.memory_),
        thorough_(comparison.thorough_),
        info_(format_info(tested.format)),
        tested_(tested),
        columns_(kChunkColumns + (info_.is_float() ? 11 : info_.block_weights)),
        tokens_(thorough_ ? kMostTokens : 9),
        tile_bytes_(kTileRows * info_.row_bytes(columns_)),
        tiles_(trial_.take<std::byte>(kTaskTiles * tile_bytes_)),
        sums_(trial_.take<float>((thorough_ ? kTaskTokens + 1 : tokens_ + 1) * kTaskRows)) {
    make_weights();
    make_inputs();
  }

  std::optional<Mismatch> run() {
    const FormatKernels& portable = portable_kernels(info_.format);
    const float* expected = keep(multiply(portable.multiply_many, prepare(portable, tokens_), 0, tokens_, kTaskTiles));
    const MatmulInput input = prepare(tested_, thorough_ ? kTaskTokens + 1 : tokens_);
    const float* found = keep(multiply(tested_.multiply_many, input, 0, tokens_, kTaskTiles));
    for (size_t i = 0; i < tokens_ * kTaskRows; ++i) {
      // By Cauchy and Schwarz, no partial sum exceeds the product of the lengths.
      const float tolerance = rounding(columns_, input_lengths_[i / kTaskRows] * row_lengths_[i % kTaskRows]);
      trial_.expect_close("multiply_many", tokens_, i, found[i], expected[i], tolerance);
    }

    const auto expect_same_bits = [&](size_t tokens, size_t tiles) {
      const auto check = [&](std::string_view name, auto kernel, bool one_stream = false) {
        const size_t first = (tokens + tiles) % 2;
        multiply(kernel, input, first, tokens, tiles, one_stream);
        for (size_t t = 0; t < tokens; ++t) {
          const float* own = found + (first + t) % tokens_ * kTaskRows;
          for (size_t row = 0; row < tiles * kTileRows; ++row) {
            trial_.expect_close(name, tokens, t * kTaskRows + row, sums_[t * kTaskRows + row], own[row], 0);
          }
        }
        trial_.expect_close(name, tokens, tokens * kTaskRows, sums_[tokens * kTaskRows], NAN, 0);
      };
      if (tokens <= kFewTokens) check("multiply_few", tested_.multiply_few);
      if (tokens <= kFewTokens && tested_.gains_from_one_stream) check("multiply_few", tested_.multiply_few, true);
      check("multiply_many", tested_.multiply_many);
    };
    if (thorough_) {
      for (size_t tokens = 1; tokens <= tokens_; ++tokens) {
        for (size_t tiles = 1; tiles <= kTaskTiles; ++tiles) expect_same_bits(tokens, tiles);
      }
      expect_same_bits(kTaskTokens, 1);
    } else {
      for (const size_t tokens : {1, 2, 3, 8}) expect_same_bits(tokens, tokens == 2 ? 1 : kTaskTiles);
    }
    return trial_.mismatch;
  }

 private:
  static constexpr size_t kMostTokens = 17;  // more than any kernel keeps in registers
  static constexpr std::array<uint8_t, 4> kExtremeBytes{0x00, 0x7f, 0x80, 0xff};

  // Tries random bytes until they decode to weights of a moderate size, so it needs no format's layout. With `fill`,
  // only a few bytes at one end are random, since that is where formats keep their scales. Returns the sum of squares.
  float make_block(std::byte* block, std::optional<uint8_t> fill) {
    std::array<float, kChunkColumns> decoded{};
    const std::span weights(decoded.data(), info_.block_weights);
    for (size_t attempt = 0;; ++attempt) {
      std::span bytes(block, info_.block_bytes);
      if (fill && attempt < 100) {  // some fills make every weight zero
        std::ranges::fill(bytes, std::byte{*fill});
        const size_t count = std::min(bytes.size(), size_t{2} << trial_.random() % 3);
        bytes = trial_.random() % 2 == 0 ? bytes.first(count) : bytes.last(count);
      }
      for (std::byte& byte : bytes) byte = static_cast<std::byte>(trial_.random());
      info_.decode(block, weights);
      float squares = 0;
      for (const float weight : weights) squares += weight * weight;
      const float mean = squares / static_cast<float>(weights.size());
      if (mean > 1 && mean < 0x1p12F) return squares;
    }
  }

  // Rows are drawn from a few blocks, which is much quicker than making each anew.
  void make_weights() {
    const size_t kinds = (thorough_ ? 4096 : 1024) / std::max<size_t>(info_.block_weights, 32) + kExtremeBytes.size();
    auto* blocks = trial_.take<std::byte>(kinds * info_.block_bytes);
    auto* squares = trial_.take<float>(kinds);
    for (size_t kind = 0; kind < kinds; ++kind) {
      const bool is_extreme = thorough_ && kind < kExtremeBytes.size();
      squares[kind] =
          make_block(blocks + kind * info_.block_bytes, is_extreme ? std::optional(kExtremeBytes[kind]) : std::nullopt);
    }

    auto* rows = trial_.take<std::byte>(kTaskTiles * tile_bytes_);
    std::byte* next = rows;
    for (size_t row = 0; row < kTaskRows; ++row) {
      float sum = 0;
      for (size_t column = 0; column < columns_; column += info_.block_weights) {
        const size_t kind = row < kExtremeBytes.size() ? row : uint64_t{trial_.random()} * kinds >> 32;
        next = std::copy_n(blocks + kind * info_.block_bytes, info_.block_bytes, next);
        sum += squares[kind];
      }
      row_lengths_[row] = std::sqrt(sum);
    }
    for (size_t at = 0; at < kTaskTiles * tile_bytes_; at += tile_bytes_) {
      pack_tile(info_.format, columns_, rows + at, tiles_ + at);
    }
  }

  void make_inputs() {
    inputs_ = trial_.random_floats(tokens_ * columns_, 1);
    const auto row = [&](size_t token) { return inputs_ + token * columns_; };
    for (size_t at = 0; at < columns_; at += 43) row(1)[at] *= 8;  // outliers, as real activations have
    if (thorough_) {
      std::fill_n(row(2), columns_, 1.0F);
      std::fill_n(row(3), columns_, -1.0F);
      std::fill_n(row(4), columns_, 0.0F);
      row(5)[columns_ - 1] = NAN;
    }
    for (size_t token = 0; token < tokens_; ++token) {
      float sum = 0;
      for (const float x : std::span(row(token), columns_)) sum += x * x;
      input_lengths_[token] = std::sqrt(sum);
    }
  }

  // The rows of inputs repeat if there are more `tokens`.
  MatmulInput prepare(const FormatKernels& kernels, size_t tokens) {
    const MatmulInput input{trial_.take<std::byte>(kernels.input_bytes(tokens, columns_)), tokens, columns_};
    for (size_t token = 0; token < tokens; ++token) kernels.prepare(inputs_ + token % tokens_ * columns_, token, input);
    return input;
  }

  const float* multiply(void (*kernel)(const MatmulTask&), const MatmulInput& input, size_t first_token, size_t tokens,
                        size_t tiles, bool one_stream = false) {
    std::memset(sums_, 0xff, (tokens + 1) * kTaskRows * sizeof(float));  // NaN
    kernel({tiles_, tile_bytes_, tiles, input, first_token, tokens, sums_, one_stream});
    return sums_;
  }

  const float* keep(const float* sums) {
    auto* copy = trial_.take<float>(tokens_ * kTaskRows);
    std::copy_n(sums, tokens_ * kTaskRows, copy);
    return copy;
  }

  Trial trial_;
  bool thorough_;
  const FormatInfo& info_;
  const FormatKernels& tested_;
  size_t columns_;  // one chunk and a part of the next
  size_t tokens_;
  size_t tile_bytes_;
  std::byte* tiles_;
  float* sums_;
  float* inputs_ = nullptr;
  std::array<float, kTaskRows> row_lengths_{};
  std::array<float, kMostTokens> input_lengths_{};
};

std::optional<Mismatch> KernelComparison::products(WeightFormat format) {
  const FormatKernels& kernels =
      *std::ranges::find(std::span(tested_.formats, tested_.format_count), format, &FormatKernels::format);
  const std::optional<Mismatch> mismatch = ProductCase(*this, kernels).run();
  return mismatch || kernels.in_triples == nullptr ? mismatch : ProductCase(*this, *kernels.in_triples).run();
}

}  // namespace tovrin::cpu
