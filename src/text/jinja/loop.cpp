#include "text/jinja/loop.h"

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

namespace tovrin::jinja {

Loop::Loop(Items items, int level, Filter filter, Recursion recursion, Budget& budget)
    : items_(std::move(items)),
      level_(level),
      filter_(std::move(filter)),
      recursion_(std::move(recursion)),
      memory_(budget, sizeof(Loop)),
      filtered_(filter_ != nullptr) {}

const Value* Loop::item_at(size_t position) {
  if (!filtered_) return position < items_.size() ? &items_[position] : nullptr;
  while (position >= accepted_.size() && tested_ < items_.size() && !finished_) {
    const size_t candidate = tested_++;
    if (!filter_(items_[candidate])) continue;
    memory_.grow(2 * sizeof(size_t));
    accepted_.push_back(candidate);
  }
  return position < accepted_.size() ? &items_[accepted_[position]] : nullptr;
}

const Value* Loop::advance() {
  const Value* item = item_at(index_);
  if (item != nullptr) ++index_;
  return item;
}

void Loop::finish() {
  finished_ = true;
  filter_ = nullptr;
  recursion_ = nullptr;
  last_changed_.reset();
}

size_t Loop::length() {
  item_at(items_.size());
  return filtered_ ? accepted_.size() : items_.size();
}

Value Loop::recurse(const Value& items) const {
  if (!recursion_) fail("loop() can be called only inside a loop that is marked 'recursive'");
  return recursion_(items);
}

bool Loop::changed(Value values) {
  if (finished_) fail("loop.changed() was called after its loop had ended");
  if (last_changed_ && equal(*last_changed_, values, memory_.budget())) return false;
  last_changed_ = std::move(values);
  return true;
}

std::optional<Value> Loop::attribute(const Value& self, std::string_view name) {
  Loop& loop = self.loop();
  const size_t index = loop.index_;
  if (name == "index") return Value::from_unsigned(index);
  if (name == "index0") return Value::from_unsigned(index - 1);
  if (name == "first") return Value(index == 1);
  if (name == "last") return Value(loop.item_at(index) == nullptr);
  if (name == "length") return Value::from_unsigned(loop.length());
  if (name == "revindex") return Value::from_unsigned(loop.length() - index + 1);
  if (name == "revindex0") return Value::from_unsigned(loop.length() - index);
  if (name == "depth") return Value(loop.level_ + 1);
  if (name == "depth0") return Value(loop.level_);
  if (name == "previtem") return index > 1 ? *loop.item_at(index - 2) : Value::undefined("there is no previous item");
  if (name == "nextitem") {
    const Value* next = loop.item_at(index);
    return next != nullptr ? *next : Value::undefined("there is no next item");
  }
  if (name == "cycle") {
    return bind_method("cycle", self, [](const Value& owner, Arguments& arguments) {
      const List choices = arguments.take_positional();
      if (choices.empty()) fail("loop.cycle() needs something to cycle through");
      return choices[(owner.loop().index_ - 1) % choices.size()];
    });
  }
  if (name == "changed") {
    return bind_method("changed", self, [](const Value& owner, Arguments& arguments) {
      return Value(owner.loop().changed(Value(arguments.take_positional())));
    });
  }
  return std::nullopt;
}

}  // namespace tovrin::jinja
