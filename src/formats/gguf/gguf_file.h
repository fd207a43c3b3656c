// The GGUF container, versions 2 and 3, as ggml's docs/gguf.md defines it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file.h"

namespace tovrin {

// Opening reads the header and notes where each value lies. A value is read when it is asked for, so a vocabulary
// costs no memory until it is wanted. The constructor's errors name the file; the getters' name only the key.
class GgufFile {
 public:
  // As the file states it. Its type and extent are not checked yet.
  struct TensorEntry {
    std::string name;
    std::vector<uint64_t> dimensions;  // innermost first
    uint32_t type = 0;
    uint64_t offset = 0;  // from `data_offset()`
  };

  explicit GgufFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_->path(); }
  const std::shared_ptr<const File>& file() const { return file_; }

  bool contains(std::string_view key) const { return values_.contains(key); }
  bool is_array(std::string_view key) const;
  std::vector<std::string> keys() const;  // sorted

  // T is bool, int64_t (for any integer type), double (for any number), std::string, or a std::vector of int64_t
  // (booleans too), float or std::string. Empty if the key is absent. Throws if it holds another type.
  template <typename T>
  std::optional<T> find(std::string_view key) const {
    const auto entry = values_.find(key);
    if (entry == values_.end()) return std::nullopt;
    T value{};
    read(key, entry->second, value);
    return value;
  }

  // The same, for a key that must be there.
  template <typename T>
  T get(std::string_view key) const {
    std::optional<T> value = find<T>(key);
    if (!value) fail_missing(key);
    return *std::move(value);
  }

  const std::vector<TensorEntry>& tensors() const { return tensors_; }
  uint64_t alignment() const { return alignment_; }
  uint64_t data_offset() const { return data_offset_; }

 private:
  struct Value {
    uint32_t type = 0;  // of the elements, in an array
    bool is_array = false;
    uint64_t count = 1;
    uint64_t offset = 0;
  };

  void parse();
  [[noreturn]] static void fail_missing(std::string_view key);
  [[noreturn]] static void fail_type(std::string_view key, const Value& value, std::string_view expected);
  void read(std::string_view key, const Value& value, bool& out) const;
  void read(std::string_view key, const Value& value, int64_t& out) const;
  void read(std::string_view key, const Value& value, double& out) const;
  void read(std::string_view key, const Value& value, std::string& out) const;
  void read(std::string_view key, const Value& value, std::vector<int64_t>& out) const;
  void read(std::string_view key, const Value& value, std::vector<float>& out) const;
  void read(std::string_view key, const Value& value, std::vector<std::string>& out) const;

  std::shared_ptr<const File> file_;
  std::map<std::string, Value, std::less<>> values_;
  std::vector<TensorEntry> tensors_;
  uint64_t alignment_ = 32;
  uint64_t data_offset_ = 0;
};

}  // namespace tovrin
