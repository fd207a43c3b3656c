#include "serving/fields.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "text/jinja/text.h"

namespace tovrin {

std::string in_quotes(std::string_view text) { return fmt::format("\"{}\"", jinja::excerpt(text, 200)); }

Fields::Fields(const Json& object, std::string path) : object_(&object), path_(std::move(path)) {
  if (!object.is_object()) {
    fail("{}: expected an object, found {}", path_.empty() ? "the request" : path_, object.type_name());
  }
}

const Json* Fields::find(const char* key) const {
  const auto found = object_->find(key);
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

std::optional<std::string> Fields::text(const char* key) const {
  const Json* value = typed(key, &Json::is_string, "a string");
  return value != nullptr ? std::optional(value->get<std::string>()) : std::nullopt;
}

std::string Fields::required_text(const char* key) const {
  if (find(key) == nullptr) refuse(key, "it is missing");
  return *text(key);
}

std::optional<bool> Fields::flag(const char* key) const {
  const Json* value = typed(key, &Json::is_boolean, "true or false");
  return value != nullptr ? std::optional(value->get<bool>()) : std::nullopt;
}

std::optional<float> Fields::number(const char* key) const {
  const Json* value = typed(key, &Json::is_number, "a number");
  if (value == nullptr) return std::nullopt;
  return static_cast<float>(std::clamp(value->get<double>(), -1e30, 1e30));
}

std::optional<int64_t> Fields::integer(const char* key, int64_t least, int64_t most) const {
  const Json* value = typed(key, &Json::is_number, "a whole number");
  if (value == nullptr) return std::nullopt;
  if (const double number = value->get<double>();
      value->is_number_float() && (number != std::trunc(number) || std::abs(number) > 0x1p53)) {
    refuse(key, fmt::format("expected a whole number, found {}", value->dump()));
  }
  const auto result = value->get<int64_t>();
  if (result < least || result > most || (result < 0 && value->is_number_unsigned())) {
    refuse(key, fmt::format("expected a number from {} to {}, found {}", least, most, value->dump()));
  }
  return result;
}

std::optional<Fields> Fields::object(const char* key) const {
  const Json* value = find(key);
  return value != nullptr ? std::optional(Fields(*value, path_of(key))) : std::nullopt;
}

std::vector<Fields> Fields::objects(const char* key) const {
  std::vector<Fields> items;
  const Json* array = typed(key, &Json::is_array, "an array");
  if (array == nullptr) return items;
  if (array->size() > kMaxListItems) refuse(key, fmt::format("it has more than {} items", kMaxListItems));
  for (const Json& item : *array) items.emplace_back(item, fmt::format("{}[{}]", path_of(key), items.size()));
  return items;
}

std::vector<std::string> Fields::texts(const char* key) const {
  std::vector<std::string> items;
  const Json* value = find(key);
  if (value == nullptr) return items;
  for (const Json& item : *value) {  // of a string, itself
    if (!item.is_string() || value->is_object()) refuse(key, "expected a string or an array of strings");
    items.push_back(item.get<std::string>());
  }
  return items;
}

void Fields::refuse(const char* key, std::string_view reason) const { fail("{}: {}", path_of(key), reason); }

const Json* Fields::typed(const char* key, bool (Json::*is_right)() const noexcept, std::string_view expected) const {
  const Json* value = find(key);
  if (value != nullptr && !(value->*is_right)()) {
    refuse(key, fmt::format("expected {}, found {}", expected, value->type_name()));
  }
  return value;
}

std::string Fields::path_of(const char* key) const { return path_.empty() ? key : fmt::format("{}.{}", path_, key); }

}  // namespace tovrin
