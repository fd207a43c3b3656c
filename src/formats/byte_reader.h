#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace tovrin {

// Takes little-endian values from the front of some bytes, and throws where they run out.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, uint64_t offset = 0) : rest_(bytes) { take(offset); }

  std::string_view rest() const { return rest_; }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail("it is truncated or damaged: it refers to bytes past its end. Download it again");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename Value>
  Value read() {
    Value value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  // A length, and so many bytes.
  template <typename Length>
  std::string_view read_string() {
    return take(read<Length>());
  }

 private:
  std::string_view rest_;
};

}  // namespace tovrin
