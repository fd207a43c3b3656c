// Builds GGUF and safetensors files in memory, well-formed unless a test says otherwise.
#pragma once

#include <cstring>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "support/support.h"

namespace tovrin::test {

template <typename T>
std::string raw(T value) {
  std::string bytes(sizeof(T), '\0');
  std::memcpy(bytes.data(), &value, sizeof(T));
  return bytes;
}

inline std::string raw_floats(const std::vector<float>& values) {
  std::string bytes;
  for (const float value : values) bytes += raw(value);
  return bytes;
}

// first, first + 1, ...
inline std::vector<float> counting(size_t count, float first = 0) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// A GGUF value: its type id, then its bytes.
struct GgufValue {
  uint32_t type = 0;
  std::string bytes;

  GgufValue() = default;
  GgufValue(uint32_t type_id, std::string value_bytes) : type(type_id), bytes(std::move(value_bytes)) {}
  GgufValue(int value) : type(5), bytes(raw(value)) {}
  GgufValue(double value) : type(6), bytes(raw(static_cast<float>(value))) {}
  GgufValue(bool value) : type(7), bytes(raw(value)) {}
  GgufValue(const char* text) : type(8), bytes(raw(std::strlen(text)) + text) {}

  static GgufValue array(const std::vector<GgufValue>& elements) {
    GgufValue value(9, raw(elements.front().type) + raw(elements.size()));
    for (const GgufValue& element : elements) value.bytes += element.bytes;
    return value;
  }
};

struct GgufBytes {
  struct Entry {
    std::string name;
    std::vector<uint64_t> dimensions;
    std::string data;
    uint32_t type = 0;
    uint64_t offset_error = 0;
  };

  std::map<std::string, GgufValue> keys;
  std::vector<Entry> tensors;
  size_t alignment = 32;

  std::string str() const {
    std::string file = "GGUF" + raw(uint32_t{3}) + raw(tensors.size()) + raw(keys.size());
    for (const auto& [key, value] : keys) file += raw(key.size()) + key + raw(value.type) + value.bytes;
    std::string data;
    for (const Entry& tensor : tensors) {
      file += raw(tensor.name.size()) + tensor.name + raw(static_cast<uint32_t>(tensor.dimensions.size()));
      for (const uint64_t dimension : tensor.dimensions) file += raw(dimension);
      file += raw(tensor.type) + raw(data.size() + tensor.offset_error);
      data += tensor.data;
      data.resize(round_up(data.size(), alignment));
    }
    file.resize(round_up(file.size(), alignment));
    return file + data;
  }
};

inline std::string safetensors_bytes(std::string_view header, std::string_view data) {
  return raw(header.size()).append(header).append(data);
}

// Each tensor is one column of F32.
inline std::string safetensors_bytes(const std::map<std::string, std::vector<float>>& tensors) {
  std::string header = R"({"__metadata__":{"format":"pt","shape":"ignored"})";
  std::string data;
  for (const auto& [name, values] : tensors) {
    header += fmt::format(R"(,"{}":{{"dtype":"F32","shape":[{},1],"data_offsets":[{},{}]}})", name, values.size(),
                          data.size(), data.size() + values.size() * sizeof(float));
    data += raw_floats(values);
  }
  return safetensors_bytes(header + "}", data);
}

}  // namespace tovrin::test
