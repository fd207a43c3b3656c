#include "grammar/schema.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.h"
#include "grammar/keywords.h"

namespace tovrin::grammar {
namespace {

constexpr size_t kMaxParts = 64;  // that one value must match, with the references that lead to them
constexpr uint64_t kMaxLeastCount = 1 << 20;

// A JSON pointer in a URI's fragment. Nothing else is ever fetched or opened.
Subschema resolve(const Json& document, const Subschema& reference) {
  const auto& uri = reference.json->get_ref<const std::string&>();
  if (uri != "#" && !uri.starts_with("#/")) reference.refuse("only references that start with #/ are supported");
  std::string pointer;
  for (size_t i = 1; i < uri.size(); ++i) {
    unsigned char byte = 0;
    const bool is_escape =
        uri[i] == '%' && i + 2 < uri.size() && std::from_chars(&uri[i + 1], &uri[i + 3], byte, 16).ptr == &uri[i + 3];
    pointer += is_escape ? static_cast<char>(byte) : uri[i];
    i += is_escape ? 2 : 0;
  }
  try {
    return {&document.at(Json::json_pointer(pointer)), uri};
  } catch (const Json::exception&) {
    reference.refuse(fmt::format("there is nothing at {:.200}", uri));
  }
}

bool lists(const Json& list, const Json& value) { return std::find(list.begin(), list.end(), value) != list.end(); }

// The keywords that hold a part's tuple, and the items after it.
std::pair<const char*, const char*> item_keywords(const Json& part) {
  const auto items = part.find("items");
  const bool is_old = items != part.end() && items->is_array();
  return is_old ? std::pair("items", "additionalItems") : std::pair("prefixItems", "items");
}

}  // namespace

Subschema Subschema::at(const std::string& key) const { return {&json->at(key), fmt::format("{}/{:.64}", path, key)}; }
Subschema Subschema::at(size_t index) const { return {&json->at(index), fmt::format("{}/{}", path, index)}; }
void Subschema::refuse(std::string_view reason) const { fail("{}, at {}", reason, path); }

Schema::Schema(const Json& document, const Conjunction& parts, const Rules& rules)
    : document_(&document), rules_(&rules) {
  if (!parts.empty()) place_ = parts.front();
  for (const Subschema& part : parts) gather(part);
}

void Schema::gather(const Subschema& part) {
  if (!is_schema(*part.json)) part.refuse("expected a schema");
  if (++followed_ > kMaxParts)
    part.refuse(fmt::format("$ref and allOf go in a circle, or join over {} schemas", kMaxParts));
  if (*part.json == false) is_impossible_ = true;
  if (!part.json->is_object() || std::ranges::count(parts_, part.json, &Subschema::json) > 0) return;
  rules_->count_steps(20 * (1 + part.json->size()));
  if (part.json != document_ && part.json->contains("$id")) {
    const std::string text = part.json->dump();
    rules_->count_steps(text.size() / 8);
    if (text.find("\"$ref\"") != std::string::npos)
      part.refuse("$ref within a schema that has its own $id is not supported");
  }
  bool constrains = false;
  for (const auto& [name, value] : part.json->get_ref<const Json::object_t&>()) {
    if (checked_keyword(part, name, value) != nullptr && name != "$ref" && name != "allOf") constrains = true;
    if (is_never(name, value)) is_impossible_ = true;
  }
  if (constrains) parts_.push_back(part);
  if (part.json->contains("$ref")) gather(resolve(*document_, part.at("$ref")));
  if (part.json->contains("allOf")) {
    const Subschema list = part.at("allOf");
    for (size_t i = 0; i < list.json->size(); ++i) gather(list.at(i));
  }
}

std::string Schema::identity() const {
  std::string text = is_impossible_ ? "!" : "";
  for (const Subschema& part : parts_) text += fmt::format("{} ", fmt::ptr(part.json));
  for (const Json* list : chosen_) text += fmt::format("{}/", fmt::ptr(list));
  return text;
}

Conjunction Schema::all(const std::string& keyword) const {
  Conjunction values;
  for (const Subschema& part : parts_) {
    if (!part.json->contains(keyword)) continue;
    values.push_back(part.at(keyword));
    rules_->count_steps(1 + values.back().json->size() / (keyword == "enum" ? 1 : 8));
  }
  rules_->count_steps(1 + parts_.size() / 4);
  return values;
}

std::optional<Subschema> Schema::single(const std::string& keyword) const {
  const Conjunction values = all(keyword);
  for (const Subschema& value : values) {
    if (*value.json != *values[0].json) value.refuse(fmt::format("allOf with two of \"{}\" is not supported", keyword));
  }
  return values.empty() ? std::nullopt : std::optional(values[0]);
}

uint64_t Schema::least(const std::string& keyword) const {
  uint64_t count = 0;
  for (const Subschema& bound : all(keyword)) {
    if (*bound.json > kMaxLeastCount) bound.refuse(fmt::format("expected at most {}", kMaxLeastCount));
    count = std::max(count, bound.json->get<uint64_t>());
  }
  return count;
}

uint64_t Schema::most(const std::string& keyword) const {
  uint64_t count = kUnbounded;
  for (const Subschema& bound : all(keyword)) {
    if (*bound.json <= INT32_MAX) count = std::min(count, bound.json->get<uint64_t>());
  }
  return count;
}

std::optional<Schema::Choice> Schema::choice() const {
  for (const std::string keyword : {"anyOf", "oneOf"}) {
    for (const Subschema& list : all(keyword)) {
      if (std::ranges::count(chosen_, list.json) > 0) continue;
      Choice choice{list, keyword == "oneOf"};
      for (size_t i = 0; i < list.json->size(); ++i) {
        Schema& option = choice.options.emplace_back(*this);
        option.place_ = list.at(i);
        option.chosen_.push_back(list.json);
        option.gather(option.place_);
      }
      return choice;
    }
  }
  return std::nullopt;
}

bool Schema::allows_type(std::string_view type) const {
  return std::ranges::all_of(all("type"), [&](const Subschema& stated) {
    return lists(*stated.json, type) || (type == "integer" && lists(*stated.json, "number"));
  });
}

std::vector<std::string> Schema::types() const {
  const bool is_stated = !all("type").empty();
  std::vector<std::string> types;
  for (const std::string_view type : kTypeNames) {
    const auto is_about_it = [&](const Keyword& keyword) {
      const bool is_about = keyword.about == type || (keyword.name == "format" && type == "string");
      return is_about && !all(std::string(keyword.name)).empty();
    };
    if (type == "integer" && allows_type("number")) continue;
    if (is_stated ? allows_type(type) : std::ranges::any_of(keywords(), is_about_it)) types.emplace_back(type);
  }
  return types;
}

std::optional<std::vector<Json>> Schema::values() const {
  const Conjunction constants = all("const");
  const Conjunction enums = all("enum");
  if (constants.empty() && enums.empty()) return std::nullopt;
  std::vector<Json> values =
      constants.empty() ? enums[0].json->get<std::vector<Json>>() : std::vector(1, *constants[0].json);
  for (const Subschema& constant : constants) {
    const ValueSet only(std::span(constant.json, 1));
    std::erase_if(values, [&](const Json& value) { return !only.contains(value); });
  }
  for (const Subschema& list : std::span(enums).subspan(constants.empty() ? 1 : 0)) {
    const ValueSet listed(*list.json);
    std::erase_if(values, [&](const Json& value) { return !listed.contains(value); });
  }
  std::erase_if(values, [&](const Json& value) { return !allows_type(type_of(value)) || !is_within_bounds(value); });
  return values;
}

bool Schema::is_within_bounds(const Json& value) const {
  if (value.is_string()) {
    const auto starts_character = [](char c) { return (c & 0xC0) != 0x80; };
    const auto length =
        static_cast<uint64_t>(std::ranges::count_if(value.get_ref<const std::string&>(), starts_character));
    return length >= least("minLength") && length <= most("maxLength");
  }
  const auto holds = [&](const char* keyword, auto compare) {
    return std::ranges::all_of(all(keyword), [&](const Subschema& bound) { return compare(value, *bound.json); });
  };
  return !value.is_number() || (holds("minimum", std::greater_equal()) && holds("exclusiveMinimum", std::greater()) &&
                                holds("maximum", std::less_equal()) && holds("exclusiveMaximum", std::less()));
}

void Schema::refuse_keywords_about(const std::vector<Json>& values, std::string_view reason) const {
  for (const Keyword& keyword : keywords()) {
    if (keyword.name.ends_with("imum") || keyword.name.ends_with("Length")) continue;
    const Conjunction found = all(std::string(keyword.name));
    const auto is_subject = [&](const Json& value) { return keyword.about == value.type_name(); };
    if (!found.empty() && std::ranges::any_of(values, is_subject)) {
      refuse(fmt::format("the keyword \"{}\" is not supported {}", keyword.name, reason));
    }
  }
}

std::vector<std::string> Schema::property_names() const {
  std::vector<std::string> names;
  std::set<std::string> seen;
  const auto add = [&](const std::string& name) {
    rules_->count_steps(2);
    if (seen.insert(name).second) names.push_back(name);
    if (names.size() > kMaxJsonKeys) refuse(fmt::format("an object can have {} properties at most", kMaxJsonKeys));
  };
  for (const Subschema& properties : all("properties")) {
    for (const auto& property : properties.json->items()) add(property.key());
  }
  for (const Subschema& required : all("required")) {
    for (const Json& name : *required.json) add(name.get<std::string>());
  }
  return names;
}

bool Schema::is_required(const std::string& name) const {
  const Json wanted = name;
  return std::ranges::any_of(all("required"), [&](const Subschema& names) { return lists(*names.json, wanted); });
}

Schema Schema::property(const std::string& name) const {
  Conjunction parts;
  for (const Subschema& part : parts_) {
    if (part.json->contains("properties") && part.json->at("properties").contains(name)) {
      parts.push_back(part.at("properties").at(name));
    } else if (part.json->contains("additionalProperties")) {
      parts.push_back(part.at("additionalProperties"));
    }
  }
  return with(parts);
}

bool Schema::has_other_properties() const {
  if (!all("additionalProperties").empty()) return !other_properties().is_impossible();
  return std::ranges::all_of(all("properties"), [](const Subschema& properties) { return properties.json->empty(); });
}

size_t Schema::tuple_size() const {
  size_t size = 0;
  for (const Subschema& part : parts_) {
    const auto tuple = part.json->find(item_keywords(*part.json).first);
    if (tuple != part.json->end()) size = std::max(size, tuple->size());
  }
  return size;
}

Schema Schema::item(size_t index) const {
  Conjunction parts;
  for (const Subschema& part : parts_) {
    const auto [tuple, rest] = item_keywords(*part.json);
    if (part.json->contains(tuple) && index < part.json->at(tuple).size()) {
      parts.push_back(part.at(tuple).at(index));
    } else if (part.json->contains(rest)) {
      parts.push_back(part.at(rest));
    }
  }
  return with(parts);
}

}  // namespace tovrin::grammar
