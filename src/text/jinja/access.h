// Reading parts of a value, by the rules of Jinja's immutable sandbox.
#pragma once

#include <optional>
#include <string_view>

#include "text/jinja/value.h"

namespace tovrin::jinja {

// `object.name`: a method or attribute, or else a key, or else undefined.
Value get_attribute(const Value& object, std::string_view name);
// `object[key]`: a key or index, or else a method or attribute, or else undefined.
Value get_item(const Value& object, const Value& key, Budget& budget);
// `object[start:stop:step]`, where None stands for a part left out.
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step, Budget& budget);

// A method or attribute alone.
std::optional<Value> find_attribute(const Value& object, std::string_view name);
Value undefined_attribute(const Value& object, std::string_view name);

size_t length(const Value& object, Budget& budget);
// A dict's (key, value) tuples.
List entry_pairs(const Dict& dict, Budget& budget);

}  // namespace tovrin::jinja
