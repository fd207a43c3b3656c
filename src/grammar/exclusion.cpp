#include <algorithm>

#include "grammar/keywords.h"

namespace tovrin::grammar {

// Looks at types and values, and at those of an object's own properties, which is where unions keep their tags.
bool excludes(const Schema& a, const Schema& b) {
  const auto differ = [](const Schema& written, const Schema& other) {
    if (written.is_impossible() || other.is_impossible()) return true;
    if (const std::optional<std::vector<Json>> values = written.values()) {
      const std::optional<std::vector<Json>> others = other.values();
      const ValueSet listed(others.value_or(std::vector<Json>()));
      return std::ranges::none_of(*values, [&](const Json& value) {
        return others ? listed.contains(value) : other.allows_type(type_of(value));
      });
    }
    return std::ranges::none_of(kTypeNames,
                                [&](auto type) { return written.allows_type(type) && other.allows_type(type); });
  };
  if (differ(a, b)) return true;
  if (a.choice() || a.values() || a.types() != std::vector<std::string>{"object"}) return false;

  const std::vector<std::string> names = a.property_names();
  const auto tells_apart = [&](const std::string& name) {
    return a.is_required(name) && differ(a.property(name), b.property(name));
  };
  const auto is_missed = [&](const std::string& name) {
    return b.is_required(name) && !a.has_other_properties() && std::ranges::count(names, name) == 0;
  };
  return std::ranges::any_of(names, tells_apart) || std::ranges::any_of(b.property_names(), is_missed);
}

}  // namespace tovrin::grammar
