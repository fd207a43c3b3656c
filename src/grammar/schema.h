// Reads JSON Schema (draft 2020-12, and the older spellings of tuples and definitions).
#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "grammar/rules.h"

namespace tovrin::grammar {

// A place in a document, which must outlive this.
struct Subschema {
  const Json* json = nullptr;
  std::string path = "#";

  Subschema at(const std::string& key) const;
  Subschema at(size_t index) const;
  [[noreturn]] void refuse(std::string_view reason) const;
};

// Schemas that one value must match together. Without any, it may be anything.
using Conjunction = std::vector<Subschema>;

// What a conjunction says of a value, with every `$ref` and `allOf` followed.
class Schema {
 public:
  // Throws Error for a keyword that is unknown, cannot be enforced, or has a value of the wrong type.
  Schema(const Json& document, const Conjunction& parts, const Rules& rules);

  // Is the same for conjunctions that lead to the same keywords.
  std::string identity() const;

  // These give the keyword's values, from all the parts that have it.
  Conjunction all(const std::string& keyword) const;
  std::optional<Subschema> single(const std::string& keyword) const;  // refuses two that differ
  uint64_t least(const std::string& keyword) const;                   // of a lower bound on a count; 0 if none
  uint64_t most(const std::string& keyword) const;                    // kUnbounded if none

  // If there is an `anyOf` or `oneOf`: this schema with each of its options in its place.
  struct Choice;
  std::optional<Choice> choice() const;

  bool is_impossible() const { return is_impossible_; }

  // The types that may be written. If none is stated, those that the other keywords are about; empty means any.
  std::vector<std::string> types() const;
  bool allows_type(std::string_view type) const;

  // From `enum` and `const`, less those of another type, size or length.
  std::optional<std::vector<Json>> values() const;

  // The declared and the required properties, in order.
  std::vector<std::string> property_names() const;
  bool is_required(const std::string& name) const;
  Schema property(const std::string& name) const;

  // Whether properties that are not declared are written. Only if the schema asks for them, or declares none.
  bool has_other_properties() const;
  Schema other_properties() const { return with(all("additionalProperties")); }

  size_t tuple_size() const;
  Schema item(size_t index) const;

  Schema with(const Conjunction& parts) const { return {*document_, parts, *rules_}; }

  // Refuses the first keyword about one of these values that values() has not applied.
  void refuse_keywords_about(const std::vector<Json>& values, std::string_view reason) const;
  [[noreturn]] void refuse(std::string_view reason) const { place_.refuse(reason); }

 private:
  void gather(const Subschema& part);
  bool is_within_bounds(const Json& value) const;

  const Json* document_;
  const Rules* rules_;  // counts our steps
  Subschema place_;
  Conjunction parts_;                // objects with a keyword that constrains
  std::vector<const Json*> chosen_;  // the `anyOf` and `oneOf` that an option among the parts stands for
  size_t followed_ = 0;
  bool is_impossible_ = false;
};

struct Schema::Choice {
  Subschema place;
  bool is_exclusive = false;
  std::vector<Schema> options;
};

// Whether no value that is written for `a` can match `b`. False if that cannot be shown.
bool excludes(const Schema& a, const Schema& b);

}  // namespace tovrin::grammar
