#include "text/jinja/access.h"

#include <algorithm>
#include <limits>

#include "text/jinja/builtins.h"
#include "text/jinja/loop.h"
#include "text/jinja/operators.h"
#include "text/jinja/unicode.h"

namespace tovrin::jinja {
namespace {

Value dict_get(const Value& self, Arguments& arguments) {
  const Value* value = self.dict().find(arguments.take("key"));
  const Value fallback = arguments.take("default", Value());
  return value != nullptr ? *value : fallback;
}

template <Type kView>
Value dict_view(const Value& self, Arguments& arguments) {
  if (kView == Type::kDictItems) return Value(entry_pairs(self.dict(), arguments.budget), kView);
  List items(arguments.budget);
  for (const auto& [key, value] : self.dict()) items.push(kView == Type::kDictKeys ? key : value);
  return Value(std::move(items), kView);
}

Value list_count(const Value& self, Arguments& arguments) {
  const Value wanted = arguments.take("value");
  int64_t count = 0;
  for (const Value& item : self.list()) count += equal(item, wanted, arguments.budget) ? 1 : 0;
  return Value(count);
}

Value list_index(const Value& self, Arguments& arguments) {
  const Value wanted = arguments.take("value");
  for (size_t i = 0; i < self.list().size(); ++i) {
    if (equal(self.list()[i], wanted, arguments.budget)) return Value::from_unsigned(i);
  }
  fail("index() did not find the value in the {}", self.type_name());
}

Value copy_of(const Value& self, Arguments& /*arguments*/) { return self; }

// A null method is one that would change its object.
constexpr NamedBuiltin kDictMethods[] = {
    {"get", dict_get},
    {"items", dict_view<Type::kDictItems>},
    {"keys", dict_view<Type::kDictKeys>},
    {"values", dict_view<Type::kDictValues>},
    {"copy", copy_of},
    {"clear", nullptr},
    {"pop", nullptr},
    {"popitem", nullptr},
    {"setdefault", nullptr},
    {"update", nullptr},
};

constexpr NamedBuiltin kListMethods[] = {
    {"count", list_count}, {"index", list_index}, {"copy", copy_of},   {"append", nullptr},
    {"clear", nullptr},    {"extend", nullptr},   {"insert", nullptr}, {"pop", nullptr},
    {"remove", nullptr},   {"reverse", nullptr},  {"sort", nullptr},
};

std::span<const NamedBuiltin> methods_of(const Value& object) {
  if (object.is(Type::kDict)) return kDictMethods;
  if (object.is_string()) return string_methods();
  if (object.is(Type::kList)) return kListMethods;
  return std::span(kListMethods).first(object.is_indexable() ? 2 : 0);
}

struct SliceBounds {
  int64_t first;
  int64_t count;
};

SliceBounds slice_bounds(int64_t size, const Value& start, const Value& stop, int64_t step) {
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = size + lowest;
  const auto resolve = [&](const Value& bound, int64_t fallback) {
    if (bound.is_none()) return fallback;
    return std::clamp(bound.integer() < 0 ? bound.integer() + size : bound.integer(), lowest, highest);
  };
  const int64_t first = resolve(start, step > 0 ? lowest : highest);
  const int64_t last = resolve(stop, step > 0 ? highest : lowest);
  const int64_t distance = step > 0 ? last - first : first - last;
  return {first, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0};
}

Value characters_of(const Value& string, size_t first, size_t count) {
  const Value tail = string.substr(skip_characters(string.bytes(), first));
  return tail.substr(0, skip_characters(tail.bytes(), count));
}

}  // namespace

std::optional<Value> find_attribute(const Value& object, std::string_view name) {
  object.require_defined();
  if (object.is(Type::kLoop)) return Loop::attribute(object, name);
  if (object.is(Type::kNamespace)) {
    if (name.starts_with('_')) return Value::undefined(fmt::format("the attribute '{}' is private", excerpt(name)));
    const Value* value = object.attributes().find(name);
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }
  if (object.is_group() && (name == "grouper" || name == "list")) return object.list()[name == "list" ? 1 : 0];
  const NamedBuiltin* method = find_builtin(methods_of(object), name);
  if (method == nullptr) return std::nullopt;
  if (method->call != nullptr) return bind_method(method->name, object, method->call);
  return Value::undefined(fmt::format("a template may not change a {} with '{}'", object.type_name(), name));
}

Value undefined_attribute(const Value& object, std::string_view name) {
  return Value::undefined(fmt::format("the {} has no attribute '{}'", object.type_name(), excerpt(name)));
}

Value get_attribute(const Value& object, std::string_view name) {
  if (std::optional<Value> attribute = find_attribute(object, name)) return *std::move(attribute);
  const Value* value = object.is(Type::kDict) ? object.dict().find(name) : nullptr;
  return value != nullptr ? *value : undefined_attribute(object, name);
}

Value get_item(const Value& object, const Value& key, Budget& budget) {
  budget.spend();
  object.require_defined();
  if (object.is(Type::kDict) && !key.is(Type::kList) && !key.is(Type::kDict)) {
    if (const Value* value = object.dict().find(key)) return *value;
  } else if (key.is_integral() && (object.is_indexable() || object.is_string())) {
    const auto size = static_cast<int64_t>(length(object, budget));
    const int64_t index = key.integer() < 0 ? key.integer() + size : key.integer();
    if (index >= 0 && index < size) return object.is_string() ? characters_of(object, index, 1) : object.list()[index];
  }
  if (key.is_string()) {
    std::optional<Value> attribute = find_attribute(object, key.bytes());
    return attribute ? *std::move(attribute) : undefined_attribute(object, key.bytes());
  }
  if (!key.is_integral()) return Value::undefined(fmt::format("the {} has no such element", object.type_name()));
  return Value::undefined(fmt::format("the {} has no element {}", object.type_name(), key.integer()));
}

Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step, Budget& budget) {
  if (!object.is_string() && !object.is_indexable()) object.fail_expecting("a string or list to slice");
  const int64_t stride = step.is_none() ? 1 : std::max(step.integer(), -std::numeric_limits<int64_t>::max());
  if (stride == 0) fail("a slice's step cannot be zero");
  const auto [first, count] = slice_bounds(static_cast<int64_t>(length(object, budget)), start, stop, stride);
  if (object.is_string() && stride == 1) return characters_of(object, first, count);

  const Items items(object, budget);
  if (object.is_string()) {
    Text text(budget);
    for (int64_t i = 0; i < count; ++i) text.append(items[first + i * stride].text());
    return Value(std::move(text)).with_markup(object.is_markup());
  }
  List picked(budget);
  for (int64_t i = 0; i < count; ++i) picked.push(items[first + i * stride]);
  return Value(std::move(picked), object.type());
}

size_t length(const Value& object, Budget& budget) {
  if (object.is_string()) {
    budget.spend_on_bytes(object.bytes().size());
    return count_characters(object.bytes());
  }
  if (object.is_undefined()) return 0;
  if (object.is(Type::kDict)) return object.dict().size();
  if (object.is(Type::kLoop)) return object.loop().length();
  if (!object.holds_list() || object.is(Type::kGenerator)) object.fail_expecting("something with a length");
  return object.list().size();
}

List entry_pairs(const Dict& dict, Budget& budget) {
  List pairs(budget);
  for (const auto& [key, value] : dict) pairs.push(Value(List(budget, {key, value}), Type::kTuple));
  return pairs;
}

}  // namespace tovrin::jinja
