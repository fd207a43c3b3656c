#include "text/jinja/json_value.h"

#include <nlohmann/json.hpp>

namespace tovrin::jinja {
namespace {

Value convert(const Json& json, int depth, Budget& budget) {
  if (depth > kMaxValueDepth) fail("JSON is nested deeper than the limit of {} levels", kMaxValueDepth);
  if (json.is_string()) return {json.get_ref<const std::string&>(), budget, Origin::kContent};
  if (json.is_boolean()) return Value(json.get<bool>());
  if (json.is_number_unsigned()) return Value::from_unsigned(json.get<uint64_t>());
  if (json.is_number_integer()) return Value(json.get<int64_t>());
  if (json.is_number_float()) return Value(json.get<double>());
  if (json.is_array()) {
    List items(budget);
    for (const Json& item : json) items.push(convert(item, depth + 1, budget));
    return Value(std::move(items));
  }
  if (!json.is_object()) return {};
  Dict entries(budget);
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    entries.set(Value(key, budget, Origin::kContent), convert(value, depth + 1, budget));
  }
  return Value(std::move(entries));
}

}  // namespace

Value from_json(const Json& json, Budget& budget) { return convert(json, 0, budget); }

}  // namespace tovrin::jinja
