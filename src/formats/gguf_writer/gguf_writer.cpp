#include "formats/gguf_writer/gguf_writer.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "base/arithmetic.h"
#include "formats/gguf_writer/gguf_keys.h"
#include "formats/gguf_writer/settings_keys.h"
#include "formats/gguf_writer/stored_tensors.h"
#include "formats/gguf_writer/text_keys.h"
#include "formats/vocabulary_check.h"
#include "quant/scaling.h"

namespace tovrin {
namespace {

constexpr size_t kGgufAlignment = 32;  // the default

// Innermost first.
std::vector<uint64_t> dimensions_of(const Tensor& tensor) {
  if (tensor.experts > 1) return {tensor.columns, tensor.rows / tensor.experts, tensor.experts};
  if (tensor.rows > 1) return {tensor.columns, tensor.rows};
  return {tensor.columns};
}

std::string header_of(const GgufKeys& keys, std::span<const Tensor> tensors) {
  constexpr uint32_t kVersion = 3;
  std::string header = "GGUF";
  append_gguf_value(header, kVersion);
  append_gguf_value(header, uint64_t{tensors.size()});
  append_gguf_value(header, keys.count());
  header += keys.bytes();
  uint64_t offset = 0;
  for (const Tensor& tensor : tensors) {
    const std::vector<uint64_t> dimensions = dimensions_of(tensor);
    TOVRIN_ASSERT(format_info(tensor.format).is_gguf());
    append_gguf_value(header, tensor.name);
    append_gguf_value(header, static_cast<uint32_t>(dimensions.size()));
    for (const uint64_t dimension : dimensions) append_gguf_value(header, dimension);
    append_gguf_value(header, static_cast<uint32_t>(tensor.format));
    append_gguf_value(header, offset);
    offset += round_up(tensor.bytes(), kGgufAlignment);
  }
  header.resize(round_up(header.size(), kGgufAlignment));
  return header;
}

// Looking at the result finds both a damaged source and an overflow.
void read_finite_rows(const Tensor& tensor, size_t first_row, size_t count, std::byte* out) {
  tensor.read_rows(first_row, count, out);
  const FormatInfo& format = format_info(tensor.format);
  std::vector<float> weights(tensor.columns);
  for (size_t row = 0; row < count; ++row) {
    format.decode(out + row * format.row_bytes(tensor.columns), weights);
    if (largest_magnitude_bits(weights.data(), weights.size()) > magnitude_bits(std::numeric_limits<float>::max())) {
      fail(
          "row {} of tensor {} has a weight that is NaN, infinite or too large for {}. If BF16 fails too, the model is "
          "damaged",
          first_row + row, tensor.name, format.name);
    }
  }
}

}  // namespace

GgufWriter::GgufWriter(Checkpoint checkpoint, const TextSource& text, const Recipe& recipe, const Notify& warn)
    : source_(checkpoint.path) {
  constexpr uint32_t kQuantizationVersion = 2;
  check_vocabulary_size(text.tokenizer.vocabulary.size(), checkpoint);
  const Notify tell = warn ? warn : [](std::string_view) {};
  GgufKeys keys;
  keys.add("general.architecture", checkpoint.settings.architecture);
  keys.add("general.type", "model");
  keys.add("general.name", checkpoint.name);
  keys.add("general.file_type", recipe.file_type);
  keys.add("general.quantization_version", kQuantizationVersion);
  with_subject(source_.string(), [&] { add_settings_keys(checkpoint, keys, tell); });
  const size_t rows = checkpoint.tensors.at("token_embd.weight").rows;
  with_subject(text.tokenizer_path.string(), [&] { add_text_keys(text, rows, keys, tell); });

  counts_ = apply_recipe(checkpoint, recipe);
  tensors_ = tensors_as_gguf_stores_them(checkpoint);
  header_ = header_of(keys, tensors_);
  file_bytes_ = header_.size();
  for (const Tensor& tensor : tensors_) file_bytes_ += round_up(tensor.bytes(), kGgufAlignment);
}

void GgufWriter::write(OutputFile& file, ThreadPool& pool, const Progress& progress) const {
  constexpr size_t kTaskWeights = 16 << 10;  // under a millisecond
  constexpr size_t kTasksForAThread = 64;    // between two writes
  constexpr std::array<std::byte, kGgufAlignment> kPadding{};

  file.write(std::as_bytes(std::span(header_)));
  uint64_t written = header_.size();
  std::vector<std::byte> slab;
  for (const Tensor& tensor : tensors_) {
    const size_t row_bytes = tensor.row_bytes();
    const size_t task_rows = ceil_div(kTaskWeights, tensor.columns);
    const size_t slab_rows = task_rows * kTasksForAThread * pool.size();
    for (size_t first = 0; first < tensor.rows; first += slab_rows) {
      const size_t rows = std::min(slab_rows, tensor.rows - first);
      slab.resize(rows * row_bytes);
      with_subject(source_.string(), [&] {
        pool.for_each(ceil_div(rows, task_rows), [&](size_t task, size_t) {
          const size_t row = task * task_rows;
          read_finite_rows(tensor, first + row, std::min(task_rows, rows - row), &slab[row * row_bytes]);
        });
      });
      file.write(slab);
      written += slab.size();
      if (progress) progress("quantising", written, file_bytes_);
    }
    const size_t padding = round_up(written, kGgufAlignment) - written;
    file.write(std::span(kPadding).first(padding));
    written += padding;
    file.start_sync();
  }
}

}  // namespace tovrin
