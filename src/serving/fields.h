#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace tovrin {

inline constexpr size_t kMaxListItems = 65536;

// An object in a request. Null counts as missing, and a value of the wrong type is an Error that gives its path.
class Fields {
 public:
  // `object` must outlive this.
  Fields(const Json& object, std::string path);

  const Json& json() const { return *object_; }
  const std::string& path() const { return path_; }
  const Json* find(const char* key) const;
  bool has_text(const char* key) const { return find(key) != nullptr && find(key)->is_string(); }

  std::optional<std::string> text(const char* key) const;
  std::string required_text(const char* key) const;
  std::optional<bool> flag(const char* key) const;
  std::optional<float> number(const char* key) const;
  std::optional<int64_t> integer(const char* key, int64_t least, int64_t most = INT64_MAX) const;
  std::optional<Fields> object(const char* key) const;

  // These two are empty if the key is missing.
  std::vector<Fields> objects(const char* key) const;
  std::vector<std::string> texts(const char* key) const;  // one string, or an array of them

  [[noreturn]] void refuse(const char* key, std::string_view reason) const;

 private:
  const Json* typed(const char* key, bool (Json::*is_right)() const noexcept, std::string_view expected) const;
  std::string path_of(const char* key) const;

  const Json* object_;
  std::string path_;
};

// On one line. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

// The start of a client's text, in quotes, for a message.
std::string in_quotes(std::string_view text);

}  // namespace tovrin
