// Reads FlatBuffers with no schema: a field is named by its slot. Every access is checked against the buffer.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/byte_reader.h"

namespace tovrin::mnn {

// A table starts with the distance back to its list of fields: two 16-bit sizes, then each field's offset, or 0 if the
// field has its default. A table, a vector or a string is referred to by the distance to it.
class FlatTable {
 public:
  static FlatTable root(std::string_view buffer) { return {buffer, ByteReader(buffer).read<uint32_t>()}; }

  template <typename Value>
  Value scalar(size_t slot, Value fallback = {}) const {
    const std::optional<uint64_t> at = field(slot);
    return at ? read<Value>(*at) : fallback;
  }

  std::optional<FlatTable> table(size_t slot) const {
    const std::optional<uint64_t> at = field(slot);
    return at ? std::optional(FlatTable(buffer_, follow(*at))) : std::nullopt;
  }

  // The elements of a vector, where they lie. A string is a vector of bytes.
  std::string_view bytes(size_t slot, size_t element_bytes = 1) const {
    const std::optional<uint64_t> at = field(slot);
    if (!at) return {};
    ByteReader reader(buffer_, follow(*at));
    return reader.take(uint64_t{reader.read<uint32_t>()} * element_bytes);
  }

  // No more than the first `most`.
  template <typename Value>
  std::vector<Value> vector(size_t slot, size_t most) const {
    const std::string_view elements = bytes(slot, sizeof(Value)).substr(0, most * sizeof(Value));
    std::vector<Value> values(elements.size() / sizeof(Value));
    if (!values.empty()) std::memcpy(values.data(), elements.data(), elements.size());
    return values;
  }

  std::vector<FlatTable> tables(size_t slot, size_t most) const {
    const std::string_view references = bytes(slot, 4);
    if (references.size() / 4 > most)
      fail("it has a list of {} parts, and the limit is {}", references.size() / 4, most);
    std::vector<FlatTable> found;
    for (size_t at = 0; at < references.size(); at += 4) {
      found.push_back({buffer_, follow(static_cast<uint64_t>(references.data() - buffer_.data()) + at)});
    }
    return found;
  }

 private:
  FlatTable(std::string_view buffer, uint64_t at) : buffer_(buffer), at_(at) {}

  template <typename Value>
  Value read(uint64_t at) const {
    return ByteReader(buffer_, at).read<Value>();
  }

  uint64_t follow(uint64_t at) const { return at + read<uint32_t>(at); }

  std::optional<uint64_t> field(size_t slot) const {
    const uint64_t fields = at_ - static_cast<uint64_t>(int64_t{read<int32_t>(at_)});
    if (4 + 2 * slot >= read<uint16_t>(fields)) return std::nullopt;
    const auto offset = read<uint16_t>(fields + 4 + 2 * slot);
    return offset == 0 ? std::nullopt : std::optional(at_ + offset);
  }

  std::string_view buffer_;
  uint64_t at_;
};

}  // namespace tovrin::mnn
