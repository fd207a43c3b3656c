#include "formats/gguf/gguf_tensors.h"

#include <array>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/gguf/shard_name.h"
#include "formats/locate.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

// By id, from ggml's `ggml_type`. Some have been withdrawn, but files that use them are still about.
constexpr std::array<std::string_view, 43> kTypeNames{
    "F32",        "F16",        "Q4_0",       "Q4_1",  "Q4_2",     "Q4_3",     "Q5_0",     "Q5_1",    "Q8_0",
    "Q8_1",       "Q2_K",       "Q3_K",       "Q4_K",  "Q5_K",     "Q6_K",     "Q8_K",     "IQ2_XXS", "IQ2_XS",
    "IQ3_XXS",    "IQ1_S",      "IQ4_NL",     "IQ3_S", "IQ2_S",    "IQ4_XS",   "I8",       "I16",     "I32",
    "I64",        "F64",        "IQ1_M",      "BF16",  "Q4_0_4_4", "Q4_0_4_8", "Q4_0_8_8", "TQ1_0",   "TQ2_0",
    "IQ4_NL_4_4", "IQ4_NL_4_8", "IQ4_NL_8_8", "MXFP4", "NVFP4",    "Q1_0",     "Q2_0"};

WeightFormat format_of(const GgufFile::TensorEntry& entry) {
  std::string supported;
  for (const FormatInfo& info : weight_formats()) {
    if (!info.is_gguf()) continue;
    if (static_cast<uint32_t>(info.format) == entry.type) return info.format;
    supported += fmt::format("{}{}", supported.empty() ? "" : ", ", info.name);
  }
  const std::string found = entry.type < kTypeNames.size() ? fmt::format("the format {}", kTypeNames[entry.type])
                                                           : fmt::format("the unknown format {}", entry.type);
  fail("tensor {} has {}, but Tovrin reads only {}. Download the model's Q4_K_M, Q6_K or Q8_0 file", entry.name, found,
       supported);
}

bool starts_another_file(const File& file, uint64_t offset) {
  std::string magic(4, '\0');
  if (file.size() < offset + magic.size()) return false;
  file.read(offset, std::as_writable_bytes(std::span(magic)));
  return magic == "GGUF";
}

// Writers store tensors in the order listed, with no gaps but padding. Holding a file to that exposes a damaged
// offset, shape or type, which would otherwise yield noise.
void add_tensors(const GgufFile& gguf, TensorMap& tensors) {
  uint64_t offset = 0;
  for (const GgufFile::TensorEntry& entry : gguf.tensors()) {
    const WeightFormat format = format_of(entry);
    if (entry.offset != offset) {
      fail("tensor {} is at offset {}, but should be at {}. The file is damaged: download it again", entry.name,
           entry.offset, offset);
    }
    uint64_t rows = 1;
    for (size_t i = 1; i < entry.dimensions.size(); ++i) rows = checked_multiply(rows, entry.dimensions[i]);
    const uint64_t columns = entry.dimensions.empty() ? 1 : entry.dimensions.front();
    Tensor tensor = stored_tensor(entry.name, format, rows, columns, gguf.file(), gguf.data_offset() + offset);
    offset += round_up(tensor.bytes(), gguf.alignment());
    if (!tensors.emplace(entry.name, std::move(tensor)).second) {
      fail("tensor {} occurs twice in the model. Download it again", entry.name);
    }
  }
  if (starts_another_file(*gguf.file(), gguf.data_offset() + offset)) {
    fail("several GGUF files have been joined into this one. Shards must stay separate files: download them again");
  }
}

// Where a file says that it belongs. llama.cpp leaves a count of 0 in a file that it has merged.
struct ShardKeys {
  size_t number = 1;
  size_t count = 1;
  int64_t tensors = 0;  // in all shards

  bool operator==(const ShardKeys&) const = default;
};

ShardKeys split_of(const GgufFile& gguf) {
  const int64_t count = gguf.find<int64_t>("split.count").value_or(0);
  if (count == 0 || count == 1) return {};
  ShardKeys split{.count = positive_size("split.count", count, kMaxShards),
                  .tensors = gguf.get<int64_t>("split.tensors.count")};
  const auto index = gguf.get<int64_t>("split.no");
  if (index < 0 || index >= count) fail("split.no is {}, but it must be from 0 to {}", index, count - 1);
  split.number = static_cast<size_t>(index) + 1;
  return split;
}

FileStamp add_shard(const std::filesystem::path& path, const ShardKeys& expected, TensorMap& tensors) {
  if (!path_exists(path)) fail_missing_shard(path);
  const GgufFile shard(path);
  with_subject(path.string(), [&] {
    const ShardKeys found = split_of(shard);
    if (found != expected) {
      fail(
          "this should be shard {} of {} of a model with {} tensors, but it is shard {} of {} of one with {}. "
          "Download it again",
          expected.number, expected.count, expected.tensors, found.number, found.count,
          found.count == 1 ? std::ssize(shard.tensors()) : found.tensors);
    }
    add_tensors(shard, tensors);
  });
  return shard.file()->stamp();
}

}  // namespace

void check_first_shard(const GgufFile& gguf) {
  const ShardKeys split = split_of(gguf);
  const std::optional<ShardName> name = ShardName::parse(gguf.path());
  if (split.count == 1 || (split.number == 1 && name && name->number == 1 && name->count == split.count)) return;

  TensorMap tensors;
  add_tensors(gguf, tensors);  // Shards that were joined look renamed too, and this tells them apart.
  fail(
      "this is shard {0} of {1}, but it has been renamed. Its name must end in -{0:05}-of-{1:05}.gguf, with the other "
      "shards beside it",
      split.number, split.count);
}

TensorMap read_gguf_tensors(const GgufFile& first, std::vector<FileStamp>& files) {
  files.push_back(first.file()->stamp());
  TensorMap tensors;
  ShardKeys split = with_subject(first.path().string(), [&] {
    add_tensors(first, tensors);
    return split_of(first);
  });
  if (split.count == 1) return tensors;

  const ShardName name = ShardName::parse(first.path()).value();
  for (split.number = 2; split.number <= split.count && tensors.size() <= kMaxTensors; ++split.number) {
    files.push_back(add_shard(name.sibling(split.number), split, tensors));
  }
  if (tensors.size() > kMaxTensors) fail("{}: the model has more than {} tensors", first.path().string(), kMaxTensors);
  if (std::ssize(tensors) != split.tensors) {
    fail("{}: the shards should hold {} tensors, but hold {}. They come from different models: download them again",
         first.path().string(), split.tensors, tensors.size());
  }
  return tensors;
}

}  // namespace tovrin
