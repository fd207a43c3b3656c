#include "grammar/keywords.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/string_utils.h"

namespace tovrin::grammar {
namespace {

bool is_whole(const Json& value) { return value.is_number() && std::trunc(value.get<double>()) == value.get<double>(); }
bool is_type_name(const Json& value) {
  return value.is_string() && std::ranges::count(kTypeNames, value.get_ref<const std::string&>()) > 0;
}
template <typename Test>
bool is_list_of(const Json& value, Test test) {
  return value.is_array() && std::all_of(value.begin(), value.end(), test);
}

constexpr Shape kAnything{[](const Json&) { return true; }, ""};
constexpr Shape kText{[](const Json& value) { return value.is_string(); }, "a string"};
constexpr Shape kNumber{[](const Json& value) { return value.is_number(); }, "a number"};
constexpr Shape kCount{[](const Json& value) { return is_whole(value) && value >= 0; }, "a whole number from 0 up"};
constexpr Shape kList{[](const Json& value) { return value.is_array(); }, "an array"};
constexpr Shape kMap{[](const Json& value) { return value.is_object(); }, "an object"};
constexpr Shape kSchema{is_schema, "a schema"};
constexpr Shape kItems{[](const Json& value) { return is_schema(value) || value.is_array(); }, "a schema"};
constexpr Shape kNames{[](const Json& value) { return is_list_of(value, kText.fits); }, "an array of strings"};
constexpr Shape kTypes{[](const Json& value) { return is_type_name(value) || is_list_of(value, is_type_name); },
                       "object, array, string, number, integer, boolean or null, or an array of them"};

constexpr auto kKeywords = std::to_array<Keyword>({
    {"$ref", kText},
    {"allOf", kList},
    {"anyOf", kList},
    {"oneOf", kList},
    {"type", kTypes},
    {"enum", kList},
    {"const", kAnything},
    {"properties", kMap, "object"},
    {"required", kNames, "object"},
    {"additionalProperties", kSchema, "object"},
    {"propertyNames", kSchema, "object"},
    {"minProperties", kCount, "object"},
    {"maxProperties", kCount, "object"},
    {"items", kItems, "array"},
    {"prefixItems", kList, "array"},
    {"additionalItems", kSchema, "array"},
    {"minItems", kCount, "array"},
    {"maxItems", kCount, "array"},
    {"pattern", kText, "string"},
    {"format", kText},
    {"minLength", kCount, "string"},
    {"maxLength", kCount, "string"},
    {"minimum", kNumber, "number"},
    {"maximum", kNumber, "number"},
    {"exclusiveMinimum", kNumber, "number"},
    {"exclusiveMaximum", kNumber, "number"},
    {"multipleOf", kNumber, "number"},
});

// These say nothing of what is valid. The last four are OpenAPI's and Gemini's.
constexpr std::string_view kAnnotations =
    " $schema $id $comment $defs definitions title description default examples deprecated readOnly writeOnly"
    " contentEncoding contentMediaType contentSchema discriminator example nullable propertyOrdering ";

}  // namespace

std::string_view type_of(const Json& value) { return is_whole(value) ? "integer" : value.type_name(); }

bool is_schema(const Json& value) { return value.is_object() || value.is_boolean(); }

std::span<const Keyword> keywords() { return kKeywords; }

bool is_never(const std::string& name, const Json& value) { return name == "not" && value == Json::object(); }

const Keyword* checked_keyword(const Subschema& part, const std::string& name, const Json& value) {
  if (kAnnotations.find(" " + name + " ") != std::string_view::npos || name.starts_with("x-")) return nullptr;
  if ((name == "uniqueItems" && value == false) || is_never(name, value)) return nullptr;
  const auto keyword =
      std::ranges::find_if(kKeywords, [&](const Keyword& known) { return equal_ignoring_case(known.name, name); });
  if (keyword == kKeywords.end()) part.refuse(fmt::format("the keyword \"{:.64}\" is not supported", name));
  if (keyword->name != name) part.refuse(fmt::format("the keyword \"{}\" is spelt \"{}\"", name, keyword->name));
  if (!keyword->shape.fits(value)) part.at(name).refuse(fmt::format("expected {}", keyword->shape.name));
  return &*keyword;
}

}  // namespace tovrin::grammar
