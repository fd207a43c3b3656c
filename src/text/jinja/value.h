// Python's values, as a sandboxed template sees them. Only namespaces can change, and the interpreter owns those, so
// reference counts never form a cycle.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "text/jinja/budget.h"
#include "text/jinja/text.h"

namespace tovrin::jinja {

class Arguments;
class Dict;
class List;
class Loop;
struct Function;

enum class Type : uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInteger,
  kHugeInteger,  // from 2^63 to 2^64 - 1, as in JSON schemas: printed and compared, but not computed with
  kFloat,
  kString,
  kDict,
  kNamespace,
  kLoop,
  kFunction,
  // These hold a List.
  kList,
  kTuple,
  kRange,
  kDictKeys,
  kDictValues,
  kDictItems,
  kGenerator,  // what `map` and `select` give: always true, of no length, and empty once read
};

class Value {
 public:
  Value() = default;  // None
  explicit Value(bool value) : type_(Type::kBool), bits_(value ? 1 : 0) {}
  explicit Value(int64_t value) : type_(Type::kInteger), bits_(static_cast<uint64_t>(value)) {}
  explicit Value(int value) : Value(int64_t{value}) {}
  explicit Value(double value) : type_(Type::kFloat), bits_(std::bit_cast<uint64_t>(value)) {}
  explicit Value(const void*) = delete;
  explicit Value(Text text);
  Value(std::string_view text, Budget& budget, Origin origin = Origin::kTemplate);
  explicit Value(List items, Type type = Type::kList);
  explicit Value(Dict entries);
  explicit Value(std::shared_ptr<Loop> loop);
  explicit Value(Function function);

  static Value from_unsigned(uint64_t value);
  // `reason` becomes the error if the value is used for more than printing, testing or iterating.
  static Value undefined(std::string reason);
  // Does not own `attributes`.
  static Value namespace_of(Dict& attributes);

  Type type() const { return type_; }
  bool is(Type type) const { return type_ == type; }
  bool is_undefined() const { return is(Type::kUndefined); }
  bool is_none() const { return is(Type::kNone); }
  bool is_string() const { return is(Type::kString); }
  bool is_integral() const { return is(Type::kBool) || is(Type::kInteger); }
  bool is_number() const { return type_ >= Type::kBool && type_ <= Type::kFloat; }
  bool is_indexable() const { return type_ >= Type::kList && type_ <= Type::kRange; }
  bool holds_list() const { return type_ >= Type::kList; }
  bool is_true() const;
  // Python's name for the type.
  std::string_view type_name() const;
  // How many containers deep the value is.
  int depth() const { return depth_; }
  // What Python's `is` compares.
  bool is_same(const Value& other) const {
    return type_ == other.type_ && bits_ == other.bits_ && object_ == other.object_;
  }

  // Each of these throws if the value is of another type.
  int64_t integer() const;
  uint64_t huge_integer() const;
  double number() const;
  TextView text() const;
  std::string_view bytes() const { return text().bytes; }
  const List& list() const;
  const Dict& dict() const;
  Dict& attributes() const;
  Loop& loop() const;
  const Function& function() const;

  void require_defined() const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;

  // A part of a string, by bytes, that shares its storage.
  Value substr(size_t begin, size_t count = std::string_view::npos) const;
  // Extends the storage in place where it can, so that `ns.text = ns.text + piece` in a loop takes linear time.
  Value followed_by(TextView tail, Budget& budget) const;

  // A string marked by `safe` or `escape`, which HTML-escapes whatever is added to it.
  bool is_markup() const { return markup_; }
  Value with_markup(bool markup) const;

  // A pair from `groupby`, whose items are also the attributes `grouper` and `list`.
  bool is_group() const { return group_; }
  Value as_group() const;

 private:
  Value(Type type, int inner_depth, std::shared_ptr<void> object);

  template <typename Object>
  Object& object_if(bool matches, std::string_view expected) const {
    if (!matches) fail_expecting(expected);
    return *static_cast<Object*>(object_.get());
  }

  Type type_ = Type::kNone;
  bool markup_ = false;
  bool group_ = false;
  int depth_ = 0;
  uint64_t bits_ = 0;  // a number, or a string's offset (high half) and size (low half) in its Text
  std::shared_ptr<void> object_;
};

class List {
 public:
  explicit List(Budget& budget, std::initializer_list<Value> items = {});

  void push(Value item);
  void reverse();

  size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  const Value& operator[](size_t index) const { return items_[index]; }
  const Value* begin() const { return items_.data(); }
  const Value* end() const { return items_.data() + items_.size(); }
  int depth() const { return depth_; }

  mutable size_t consumed = 0;  // of a generator

 private:
  Reservation memory_;
  std::vector<Value> items_;
  int depth_ = 0;
};

// Keeps the order of insertion.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  explicit Dict(Budget& budget) : memory_(budget, sizeof(Dict)) {}

  void set(Value key, Value value);
  void set(std::string_view name, Value value) { set(Value(name, memory_.budget()), std::move(value)); }
  const Value* find(const Value& key) const;
  const Value* find(std::string_view name) const;
  Dict copy() const;

  size_t size() const { return entries_.size(); }
  const Entry* begin() const { return entries_.data(); }
  const Entry* end() const { return entries_.data() + entries_.size(); }
  int depth() const { return depth_; }

 private:
  template <typename Matches>
  const Entry* find_entry(size_t hash, const Matches& matches) const;

  Reservation memory_;
  std::vector<Entry> entries_;
  std::unordered_multimap<size_t, size_t> positions_;  // by the key's hash
  int depth_ = 0;
};

// A macro, a global function, or a method with its object.
struct Function {
  std::string_view name;
  std::function<Value(Arguments&)> call;
  int depth = 0;  // of the values that `call` owns
};

// What iterating over a value yields. Uses up a generator.
class Items {
 public:
  Items(const Value& iterable, Budget& budget);

  size_t size() const { return list_.list().size() - first_; }
  bool empty() const { return size() == 0; }
  const Value& operator[](size_t index) const { return list_.list()[first_ + index]; }
  const Value* begin() const { return list_.list().begin() + first_; }
  const Value* end() const { return list_.list().end(); }
  int depth() const { return list_.depth(); }

 private:
  Value list_;
  size_t first_ = 0;
};

}  // namespace tovrin::jinja
