#include "text/jinja/value.h"

#include <algorithm>
#include <array>
#include <limits>

#include "text/jinja/loop.h"
#include "text/jinja/operators.h"
#include "text/jinja/unicode.h"

namespace tovrin::jinja {
namespace {

// What a slot may cost in a vector that has just doubled, with a small object behind it.
constexpr size_t kSlotBytes = 3 * sizeof(Value);

size_t hash_bytes(std::string_view bytes, Budget& budget) {
  budget.spend_on_bytes(bytes.size());
  return std::hash<std::string_view>()(bytes);
}

size_t hash_key(const Value& key, Budget& budget) {
  if (key.is_string()) return hash_bytes(key.bytes(), budget);
  budget.spend();
  if (key.is_number()) return std::hash<double>()(key.number());
  if (key.is(Type::kList) || key.is(Type::kDict)) fail("a {} cannot be a key", key.type_name());
  size_t hash = 0;
  if (key.is(Type::kTuple)) {
    for (const Value& item : key.list()) hash = hash * 31 + hash_key(item, budget);
  }
  return hash;
}

}  // namespace

Value::Value(Type type, int inner_depth, std::shared_ptr<void> object)
    : type_(type), depth_(inner_depth + 1), object_(std::move(object)) {
  if (depth_ > kMaxValueDepth) fail("a value is nested deeper than the limit of {} levels", kMaxValueDepth);
}

Value::Value(Text text) : type_(Type::kString), bits_(text.size()), object_(std::make_shared<Text>(std::move(text))) {}

Value::Value(std::string_view text, Budget& budget, Origin origin) : type_(Type::kString), bits_(text.size()) {
  auto storage = std::make_shared<Text>(budget);
  storage->append(text, origin);
  object_ = std::move(storage);
}

Value::Value(List items, Type type) {
  const int depth = items.depth();
  *this = Value(type, depth, std::make_shared<List>(std::move(items)));
}

Value::Value(Dict entries) {
  const int depth = entries.depth();
  *this = Value(Type::kDict, depth, std::make_shared<Dict>(std::move(entries)));
}

Value::Value(std::shared_ptr<Loop> loop) {
  const int depth = loop->value_depth();
  *this = Value(Type::kLoop, depth, std::move(loop));
}

Value::Value(Function function) {
  const int depth = function.depth;
  *this = Value(Type::kFunction, depth, std::make_shared<Function>(std::move(function)));
}

Value Value::from_unsigned(uint64_t value) {
  Value result(static_cast<int64_t>(value));
  if (value > std::numeric_limits<int64_t>::max()) result.type_ = Type::kHugeInteger;
  return result;
}

Value Value::undefined(std::string reason) {
  return {Type::kUndefined, -1, std::make_shared<std::string>(std::move(reason))};
}

Value Value::namespace_of(Dict& attributes) {
  return {Type::kNamespace, -1, std::shared_ptr<void>(std::shared_ptr<void>(), &attributes)};
}

bool Value::is_true() const {
  if (is_undefined() || is_none()) return false;
  if (is_number()) return number() != 0;
  if (is_string()) return !bytes().empty();
  if (is(Type::kDict)) return dict().size() != 0;
  return !holds_list() || is(Type::kGenerator) || !list().empty();
}

std::string_view Value::type_name() const {
  static constexpr std::array<std::string_view, static_cast<size_t>(Type::kGenerator) + 1> kNames = {
      "Undefined",   "NoneType", "bool", "int",   "int",   "float",     "str",         "dict",       "Namespace",
      "LoopContext", "function", "list", "tuple", "range", "dict_keys", "dict_values", "dict_items", "generator"};
  return kNames.at(static_cast<size_t>(type_));
}

int64_t Value::integer() const {
  if (is(Type::kHugeInteger)) fail("the integer {} does not fit 64 bits with a sign", bits_);
  if (!is_integral()) fail_expecting("an integer");
  return static_cast<int64_t>(bits_);
}

uint64_t Value::huge_integer() const {
  TOVRIN_ASSERT(is(Type::kHugeInteger));
  return bits_;
}

double Value::number() const {
  if (!is_number()) fail_expecting("a number");
  if (is(Type::kFloat)) return std::bit_cast<double>(bits_);
  return is_integral() ? static_cast<double>(integer()) : static_cast<double>(bits_);
}

TextView Value::text() const {
  return object_if<Text>(is_string(), "a string").view().substr(bits_ >> 32, bits_ & 0xffffffff);
}

const List& Value::list() const { return object_if<List>(holds_list(), "a list"); }
const Dict& Value::dict() const { return object_if<Dict>(is(Type::kDict), "a dict"); }
Dict& Value::attributes() const { return object_if<Dict>(is(Type::kNamespace), "a namespace"); }
Loop& Value::loop() const { return object_if<Loop>(is(Type::kLoop), "a loop"); }
const Function& Value::function() const { return object_if<Function>(is(Type::kFunction), "a function or macro"); }

void Value::require_defined() const {
  if (is_undefined()) throw Error(*static_cast<const std::string*>(object_.get()));
}

void Value::fail_expecting(std::string_view expected) const {
  require_defined();
  fail("expected {}, found {}", expected, type_name());
}

Value Value::substr(size_t begin, size_t count) const {
  Value part = *this;
  part.bits_ = ((bits_ >> 32) + begin) << 32 | bytes().substr(begin, count).size();
  return part;
}

Value Value::followed_by(TextView tail, Budget& budget) const {
  Text& storage = object_if<Text>(is_string(), "a string");
  const TextView head = text();
  // Other values see only their own part of the storage. A template's constants belong to another budget, and may be
  // in use on other threads.
  if (&storage.budget() == &budget && (bits_ >> 32) + head.size() == storage.size() &&
      tail.size() <= storage.spare_bytes()) {
    storage.append(tail);
    Value longer = with_markup(false);
    longer.bits_ += tail.size();
    return longer;
  }
  Text joined(budget, (head.size() + tail.size()) * 5 / 4 + 15);
  joined.append(head);
  joined.append(tail);
  return Value(std::move(joined));
}

Value Value::with_markup(bool markup) const {
  Value marked = *this;
  marked.markup_ = markup;
  return marked;
}

Value Value::as_group() const {
  Value group = *this;
  group.group_ = true;
  return group;
}

List::List(Budget& budget, std::initializer_list<Value> items) : memory_(budget, sizeof(List)) {
  for (const Value& item : items) push(item);
}

void List::push(Value item) {
  memory_.budget().spend();
  memory_.grow(kSlotBytes);
  depth_ = std::max(depth_, item.depth());
  items_.push_back(std::move(item));
}

void List::reverse() { std::reverse(items_.begin(), items_.end()); }

template <typename Matches>
const Dict::Entry* Dict::find_entry(size_t hash, const Matches& matches) const {
  for (auto [position, end] = positions_.equal_range(hash); position != end; ++position) {
    if (matches(entries_[position->second].first)) return &entries_[position->second];
  }
  return nullptr;
}

void Dict::set(Value key, Value value) {
  Budget& budget = memory_.budget();
  depth_ = std::max({depth_, key.depth(), value.depth()});
  const size_t hash = hash_key(key, budget);
  if (const Entry* entry = find_entry(hash, [&](const Value& other) { return equal(key, other, budget); })) {
    entries_[entry - begin()].second = std::move(value);
    return;
  }
  memory_.grow(2 * kSlotBytes);
  positions_.emplace(hash, entries_.size());
  entries_.emplace_back(std::move(key), std::move(value));
}

const Value* Dict::find(const Value& key) const {
  Budget& budget = memory_.budget();
  const Entry* entry = find_entry(hash_key(key, budget), [&](const Value& other) { return equal(key, other, budget); });
  return entry != nullptr ? &entry->second : nullptr;
}

const Value* Dict::find(std::string_view name) const {
  const Entry* entry = find_entry(hash_bytes(name, memory_.budget()),
                                  [&](const Value& other) { return other.is_string() && other.bytes() == name; });
  return entry != nullptr ? &entry->second : nullptr;
}

Dict Dict::copy() const {
  Dict result(memory_.budget());
  for (const auto& [key, value] : entries_) result.set(key, value);
  return result;
}

Items::Items(const Value& iterable, Budget& budget) {
  if (iterable.holds_list()) {
    list_ = iterable;
    if (iterable.is(Type::kGenerator)) first_ = std::exchange(iterable.list().consumed, iterable.list().size());
    return;
  }
  List items(budget);
  if (iterable.is_string()) {
    const std::string_view text = iterable.bytes();
    for (size_t at = 0; at < text.size();) {
      const Character character = character_at(text, at);
      items.push(iterable.substr(at, character.size()).with_markup(false));
      at = character.end;
    }
  } else if (iterable.is(Type::kDict)) {
    for (const auto& [key, value] : iterable.dict()) items.push(key);
  } else if (!iterable.is_undefined()) {
    iterable.fail_expecting("something to iterate over");
  }
  list_ = Value(std::move(items));
}

}  // namespace tovrin::jinja
