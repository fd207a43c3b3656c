#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tovrin {

// Appends a number or a string, as GGUF stores it.
template <typename T>
void append_gguf_value(std::string& bytes, const T& value) {
  static_assert(std::endian::native == std::endian::little);
  if constexpr (std::is_arithmetic_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else {
    append_gguf_value(bytes, uint64_t{std::string_view(value).size()});
    bytes += value;
  }
}

// The keys of a GGUF header, in the order in which they are added. llama.cpp insists on each key's type, so a value is
// exactly a uint32_t, int32_t, float, bool or string, or a vector of one of those.
class GgufKeys {
 public:
  template <typename T>
  void add(std::string_view key, const T& value) {
    start(key, type_id<T>());
    append_gguf_value(bytes_, value);
  }

  template <typename T>
  void add(std::string_view key, const std::vector<T>& values) {
    constexpr uint32_t kArray = 9;
    start(key, kArray);
    append_gguf_value(bytes_, type_id<T>());
    append_gguf_value(bytes_, uint64_t{values.size()});
    for (size_t i = 0; i < values.size(); ++i) append_gguf_value<T>(bytes_, values[i]);
  }

  uint64_t count() const { return count_; }
  const std::string& bytes() const { return bytes_; }

 private:
  template <typename T>
  static constexpr uint32_t type_id() {
    if constexpr (std::is_same_v<T, uint32_t>) {
      return 4;
    } else if constexpr (std::is_same_v<T, int32_t>) {
      return 5;
    } else if constexpr (std::is_same_v<T, float>) {
      return 6;
    } else if constexpr (std::is_same_v<T, bool>) {
      return 7;
    } else {
      static_assert(std::is_convertible_v<T, std::string_view>);
      return 8;
    }
  }

  void start(std::string_view key, uint32_t type) {
    append_gguf_value(bytes_, key);
    append_gguf_value(bytes_, type);
    ++count_;
  }

  std::string bytes_;
  uint64_t count_ = 0;
};

}  // namespace tovrin
