#include "formats/mllm/index.h"

#include <algorithm>
#include <utility>

#include "formats/byte_reader.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin::mllm {
namespace {

constexpr uint64_t kMaxIndexBytes = 100 << 20;

std::string read_part(const File& file, uint64_t offset, uint64_t count) {
  if (count > kMaxIndexBytes || offset > file.size() || count > file.size() - offset) {
    fail("it is truncated or damaged: its index does not fit its {} bytes. Download it again", file.size());
  }
  std::string bytes(count, '\0');
  file.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void add_entry(Entry entry, std::vector<Entry>& entries) {
  if (!is_plain_name(entry.name))
    fail("a tensor is named {}. The file is damaged: download it again", quote(entry.name));
  if (entries.size() == kMaxTensors) fail("it has more than {} tensors", kMaxTensors);
  entries.push_back(std::move(entry));
}

std::vector<Entry> read_version_1(const File& file) {
  const std::string index = read_part(file, 12, ByteReader(read_part(file, 4, 8)).read<uint64_t>());
  std::vector<Entry> entries;
  for (ByteReader in(index); !in.rest().empty();) {
    Entry entry{
        .name = std::string(in.read_string<uint32_t>()), .bytes = in.read<uint64_t>(), .offset = in.read<uint64_t>()};
    entry.type = in.read<uint32_t>();
    add_entry(std::move(entry), entries);
  }
  return entries;
}

std::vector<Entry> read_version_2(const File& file) {
  constexpr uint64_t kEntryBytes = 352;
  const std::string header_bytes = read_part(file, 0, 532);
  ByteReader header(header_bytes, 4);
  if (const auto version = header.read<uint32_t>(); version != 2)
    fail("it has version {}, and Tovrin reads 1 and 2", version);
  header.take(512);  // a name, which the converter leaves empty
  const auto count = header.read<uint32_t>();
  const std::string index = read_part(file, header.read<uint64_t>(), count * kEntryBytes);
  std::vector<Entry> entries;
  for (ByteReader in(index); !in.rest().empty();) {
    in.take(4);
    Entry entry{.type = in.read<uint32_t>(), .bytes = in.read<uint64_t>(), .offset = in.read<uint64_t>()};
    in.take(8 + 16 * 4);  // the shape
    const std::string_view name = in.take(256);
    entry.name = name.substr(0, name.find('\0'));
    add_entry(std::move(entry), entries);
  }
  return entries;
}

}  // namespace

// The ids are those of mllm's DataTypes.hpp. Its blocks are ggml's.
WeightFormat Entry::format() const {
  using enum WeightFormat;
  constexpr std::pair<uint32_t, WeightFormat> kTypes[] = {{0, F32},   {1, F16},   {2, Q4_0},  {8, Q8_0},  {12, Q4_K},
                                                          {14, Q6_K}, {23, Q3_K}, {24, Q2_K}, {128, BF16}};
  for (const auto& [id, format] : kTypes) {
    if (id == type) return format;
  }
  const bool is_repacked = (type >= 19 && type <= 22) || type == 31 || type == 134;
  fail(
      "tensor {} has mllm's type {}{}, but Tovrin reads only F32, F16, BF16, Q8_0, Q4_0, Q6_K, Q4_K, Q3_K and Q2_K. "
      "Use "
      "the model's GGUF file instead",
      name, type, is_repacked ? ", which is packed for one kind of CPU" : "");
}

std::vector<Entry> read_index(const File& file) {
  const auto magic = ByteReader(read_part(file, 0, 4)).read<uint32_t>();
  if (magic == 20012) return read_version_1(file);
  if (magic == 0x519A) return read_version_2(file);
  if (magic == 23333) fail("this is a vocabulary, not a model. Name the .mllm file that holds the weights");
  fail("this is no .mllm file: it starts with neither version's magic number");
}

}  // namespace tovrin::mllm
