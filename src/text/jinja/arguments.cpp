#include "text/jinja/arguments.h"

namespace tovrin::jinja {

void Arguments::add(Value value) {
  budget.spend();
  memory_.grow(2 * sizeof(Value));
  positional_.push_back(std::move(value));
}

void Arguments::add(Value name, Value value) {
  if (take_keyword(name.bytes())) fail("{}() got the argument '{}' twice", callee_, excerpt(name.bytes()));
  memory_.grow(4 * sizeof(Value));
  keywords_.emplace_back(std::move(name), std::move(value));
}

std::optional<Value> Arguments::take_keyword(std::string_view name) {
  for (auto keyword = keywords_.begin(); keyword != keywords_.end(); ++keyword) {
    budget.spend_on_bytes(name.size());
    if (keyword->first.bytes() != name) continue;
    Value value = std::move(keyword->second);
    budget.spend(keywords_.size());
    keywords_.erase(keyword);
    return value;
  }
  return std::nullopt;
}

std::optional<Value> Arguments::take_optional(std::string_view name) {
  if (has_positional()) return std::move(positional_[next_++]);
  return take_keyword(name);
}

Value Arguments::take(std::string_view name) {
  std::optional<Value> value = take_optional(name);
  if (!value) fail("{}() needs the argument '{}'", callee_, name);
  return *std::move(value);
}

List Arguments::take_positional() {
  List rest(budget);
  while (has_positional()) rest.push(std::move(positional_[next_++]));
  return rest;
}

Dict Arguments::take_keywords() {
  Dict rest(budget);
  for (auto& [name, value] : keywords_) rest.set(std::move(name), std::move(value));
  keywords_.clear();
  return rest;
}

void Arguments::finish() const {
  if (has_positional()) fail("{}() got {} argument(s) too many", callee_, positional_.size() - next_);
  if (!keywords_.empty()) fail("{}() got an unexpected argument '{}'", callee_, excerpt(keywords_[0].first.bytes()));
}

}  // namespace tovrin::jinja
