// JSON Schema's vocabulary: its types, the keywords that can be enforced, and when two values are equal.
#pragma once

#include <array>
#include <set>
#include <span>

#include "grammar/schema.h"

namespace tovrin::grammar {

inline constexpr auto kTypeNames =
    std::to_array<std::string_view>({"object", "array", "string", "number", "integer", "boolean", "null"});

std::string_view type_of(const Json& value);
bool is_schema(const Json& value);

struct Shape {
  bool (*fits)(const Json&);
  std::string_view name;
};

struct Keyword {
  std::string_view name;
  Shape shape;
  std::string_view about;  // the type of the values that it constrains; empty for all
};

std::span<const Keyword> keywords();

// Null for an annotation. Refuses a keyword that is unknown, or whose value has the wrong shape.
const Keyword* checked_keyword(const Subschema& part, const std::string& name, const Json& value);

// zod's way to say false.
bool is_never(const std::string& name, const Json& value);

// Compares as JSON Schema does, whatever the order of the keys.
class ValueSet {
 public:
  template <typename Values>
  explicit ValueSet(const Values& values) {
    for (const Json& value : values) values_.emplace(value);
  }

  bool contains(const Json& value) const { return values_.contains(nlohmann::json(value)); }

 private:
  std::set<nlohmann::json> values_;
};

}  // namespace tovrin::grammar
