#include "formats/gguf/gguf_file.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/string_utils.h"
#include "formats/locate.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

// The largest published vocabularies have half a million merges, in a header of about 15 MiB.
constexpr uint64_t kMaxHeaderBytes = 256 << 20;
constexpr uint64_t kMaxElements = 1 << 23;
constexpr uint64_t kMaxKeys = 65536;
constexpr uint64_t kMaxKeyBytes = 65535;
constexpr uint32_t kMaxDimensions = 4;

enum ValueType : uint32_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64, kValueTypes };

struct ValueTypeInfo {
  std::string_view name;
  uint64_t bytes;  // 0 where it varies
};

constexpr std::array<ValueTypeInfo, kValueTypes> kValueTypeInfo{{{"uint8", 1},
                                                                 {"int8", 1},
                                                                 {"uint16", 2},
                                                                 {"int16", 2},
                                                                 {"uint32", 4},
                                                                 {"int32", 4},
                                                                 {"float32", 4},
                                                                 {"bool", 1},
                                                                 {"string", 0},
                                                                 {"array", 0},
                                                                 {"uint64", 8},
                                                                 {"int64", 8},
                                                                 {"float64", 8}}};

bool is_float(uint32_t type) { return type == F32 || type == F64; }
bool is_integer(uint32_t type) { return type <= I32 || type == U64 || type == I64; }

template <typename... Args>
[[noreturn]] void fail_damaged(fmt::format_string<Args...> cause, Args&&... args) {
  fail("the header is damaged: {}. Download the file again", fmt::format(cause, std::forward<Args>(args)...));
}

// Reads the header in order, through a buffer that grows as it proves useful.
class Cursor {
 public:
  Cursor(const File& file, uint64_t position) : file_(file), position_(position), buffer_start_(position) {}

  uint64_t position() const { return position_; }

  void skip(uint64_t bytes) {
    if (bytes > kMaxHeaderBytes - position_) fail_damaged("it passes the limit of {}", format_bytes(kMaxHeaderBytes));
    if (bytes > file_.size() - position_) {
      fail("the file is truncated: it ends inside its header, after {} bytes. Download it again", file_.size());
    }
    position_ += bytes;
  }

  // Valid until the next call.
  std::string_view bytes(uint64_t count) {
    const uint64_t start = position_;
    skip(count);
    if (position_ > buffer_start_ + buffer_.size()) refill(start, count);
    return {buffer_.data() + (start - buffer_start_), count};
  }

  template <typename T>
  T next() {
    T value{};
    bytes(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  std::string_view string() { return bytes(next<uint64_t>()); }

  int64_t integer(uint32_t type) {
    switch (type) {
      case I8:
        return next<int8_t>();
      case U16:
        return next<uint16_t>();
      case I16:
        return next<int16_t>();
      case U32:
        return next<uint32_t>();
      case I32:
        return next<int32_t>();
      case U64:  // Saturates, so that a range check still sees a huge value.
        return static_cast<int64_t>(std::min<uint64_t>(next<uint64_t>(), std::numeric_limits<int64_t>::max()));
      case I64:
        return next<int64_t>();
      default:
        return next<uint8_t>();
    }
  }

  double number(uint32_t type) {
    if (type == F32) return next<float>();
    return type == F64 ? next<double>() : static_cast<double>(integer(type));
  }

 private:
  void refill(uint64_t start, uint64_t count) {
    const uint64_t ahead = std::clamp<uint64_t>(2 * buffer_.size(), 256, 128 << 10);
    buffer_.resize(std::min(std::max(count, ahead), file_.size() - start));
    buffer_start_ = start;
    file_.read(start, std::as_writable_bytes(std::span(buffer_)));
  }

  const File& file_;
  uint64_t position_;
  uint64_t buffer_start_;
  std::string buffer_;
};

void check_signature(Cursor& cursor) {
  const std::string_view magic = cursor.bytes(4);
  if (magic == "lmgg" || magic == "fmgg" || magic == "tjgg") {
    fail("this is a GGML file, the format that GGUF replaced. Download the model as GGUF");
  }
  if (magic != "GGUF") {
    fail("this is not a GGUF file: it starts with {}. Name a .gguf file or a Hugging Face folder", quote(magic));
  }
  const auto version = cursor.next<uint32_t>();
  if (version != 0 && (version & 0xffffff) == 0) fail("this GGUF file is big-endian. Download the little-endian one");
  if (version != 2 && version != 3) {
    fail("this is GGUF version {}, but Tovrin reads versions 2 and 3. Download or convert the model again", version);
  }
}

GgufFile::TensorEntry read_tensor_entry(Cursor& cursor) {
  GgufFile::TensorEntry entry{.name = std::string(cursor.string())};
  if (!is_plain_name(entry.name)) fail_damaged("a tensor is named {}", quote(entry.name));
  const auto dimensions = cursor.next<uint32_t>();
  if (dimensions > kMaxDimensions) fail_damaged("tensor {} has {} dimensions", entry.name, dimensions);
  for (uint32_t i = 0; i < dimensions; ++i) entry.dimensions.push_back(cursor.next<uint64_t>());
  entry.type = cursor.next<uint32_t>();
  entry.offset = cursor.next<uint64_t>();
  return entry;
}

}  // namespace

GgufFile::GgufFile(const std::filesystem::path& path) : file_(std::make_shared<File>(path)) {
  refuse_placeholder(*file_);
  with_subject(path.string(), [&] { parse(); });
}

void GgufFile::parse() {
  Cursor cursor(*file_, 0);
  check_signature(cursor);
  const auto tensor_count = cursor.next<uint64_t>();
  const auto key_count = cursor.next<uint64_t>();
  if (tensor_count > kMaxTensors) fail_damaged("it lists {} tensors, and the limit is {}", tensor_count, kMaxTensors);
  if (key_count > kMaxKeys) fail_damaged("it lists {} keys, and the limit is {}", key_count, kMaxKeys);

  for (uint64_t i = 0; i < key_count; ++i) {
    const std::string key(cursor.string());
    if (key.empty() || key.size() > kMaxKeyBytes) fail_damaged("a key has {} bytes", key.size());
    Value value{.type = cursor.next<uint32_t>()};
    if (value.type == Array) {
      value.is_array = true;
      value.type = cursor.next<uint32_t>();
      value.count = cursor.next<uint64_t>();
    }
    if (value.type == Array) fail("{} holds nested arrays, which Tovrin does not read", quote(key));
    if (value.type >= kValueTypes) fail_damaged("{} has the unknown type {}", quote(key), value.type);
    if (value.count > kMaxElements) {
      fail_damaged("{} has {} elements, and the limit is {}", quote(key), value.count, kMaxElements);
    }
    value.offset = cursor.position();
    if (value.type == String) {
      for (uint64_t element = 0; element < value.count; ++element) cursor.skip(cursor.next<uint64_t>());
    } else {
      cursor.skip(value.count * kValueTypeInfo[value.type].bytes);
    }
    if (!values_.emplace(key, value).second) fail_damaged("{} occurs twice", quote(key));
  }
  for (uint64_t i = 0; i < tensor_count; ++i) tensors_.push_back(read_tensor_entry(cursor));

  alignment_ = positive_size("general.alignment", find<int64_t>("general.alignment").value_or(32), 1 << 30);
  data_offset_ = round_up(cursor.position(), alignment_);
}

bool GgufFile::is_array(std::string_view key) const {
  const auto entry = values_.find(key);
  return entry != values_.end() && entry->second.is_array;
}

std::vector<std::string> GgufFile::keys() const {
  std::vector<std::string> keys;
  keys.reserve(values_.size());
  for (const auto& [key, value] : values_) keys.push_back(key);
  return keys;
}

void GgufFile::fail_missing(std::string_view key) {
  fail("the key {} is missing. Download or convert the model again", key);
}

void GgufFile::fail_type(std::string_view key, const Value& value, std::string_view expected) {
  fail("the key {} should hold {}, but has the type {}{}", key, expected, value.is_array ? "array of " : "",
       kValueTypeInfo[value.type].name);
}

void GgufFile::read(std::string_view key, const Value& value, bool& out) const {
  if (value.is_array || value.type != Bool) fail_type(key, value, "a boolean");
  out = Cursor(*file_, value.offset).integer(Bool) != 0;
}

void GgufFile::read(std::string_view key, const Value& value, int64_t& out) const {
  if (value.is_array || !is_integer(value.type)) fail_type(key, value, "one integer");
  out = Cursor(*file_, value.offset).integer(value.type);
}

void GgufFile::read(std::string_view key, const Value& value, double& out) const {
  if (value.is_array || !(is_integer(value.type) || is_float(value.type))) fail_type(key, value, "one number");
  out = Cursor(*file_, value.offset).number(value.type);
}

void GgufFile::read(std::string_view key, const Value& value, std::string& out) const {
  if (value.is_array || value.type != String) fail_type(key, value, "a string");
  out = Cursor(*file_, value.offset).string();
}

void GgufFile::read(std::string_view key, const Value& value, std::vector<int64_t>& out) const {
  if (!value.is_array || !(is_integer(value.type) || value.type == Bool)) fail_type(key, value, "an array of integers");
  Cursor cursor(*file_, value.offset);
  out.resize(value.count);
  for (int64_t& element : out) element = cursor.integer(value.type);
}

void GgufFile::read(std::string_view key, const Value& value, std::vector<float>& out) const {
  if (!value.is_array || !(is_integer(value.type) || is_float(value.type)))
    fail_type(key, value, "an array of numbers");
  Cursor cursor(*file_, value.offset);
  out.resize(value.count);
  for (float& element : out) element = static_cast<float>(cursor.number(value.type));
}

void GgufFile::read(std::string_view key, const Value& value, std::vector<std::string>& out) const {
  if (!value.is_array || value.type != String) fail_type(key, value, "an array of strings");
  Cursor cursor(*file_, value.offset);
  out.reserve(value.count);
  for (uint64_t i = 0; i < value.count; ++i) out.emplace_back(cursor.string());
}

}  // namespace tovrin
