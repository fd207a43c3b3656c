// Filters that work on the items of a list, dict or string.
#include <algorithm>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/numbers.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace tovrin::jinja {
namespace {

List split_at(const Value& string, char separator, Budget& budget) {
  budget.spend(string.bytes().size());
  List parts(budget);
  for (size_t begin = 0; begin <= string.bytes().size();) {
    const size_t end = std::min(string.bytes().find(separator, begin), string.bytes().size());
    parts.push(string.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

// Follows an `attribute` argument: None for the item itself, an index, or a path such as "function.name".
class AttributePath {
 public:
  AttributePath(const Value& attribute, Budget& budget, Value fallback = {})
      : steps_(budget), fallback_(std::move(fallback)), budget_(budget) {
    if (!attribute.is_string()) {
      if (!attribute.is_none()) steps_.push(attribute);
      return;
    }
    for (const Value& step : split_at(attribute, '.', budget)) {
      const std::optional<int64_t> index = parse_integer(step.bytes(), 10);
      steps_.push(index >= 0 ? Value(*index) : step);
    }
  }

  Value follow(Value item) const {
    budget_.spend();
    for (const Value& step : steps_) {
      item = get_item(item, step, budget_);
      if (item.is_undefined() && !fallback_.is_none()) item = fallback_;
    }
    return item;
  }

  // What to sort or compare by.
  Value key(const Value& item, bool case_sensitive) const {
    const Value value = follow(item);
    return value.is_string() && !case_sensitive ? change_case(value, all_lower, budget_) : value;
  }

  List keys(const Items& items, bool case_sensitive) const {
    List all(budget_);
    for (const Value& item : items) all.push(key(item, case_sensitive));
    return all;
  }

 private:
  List steps_;
  Value fallback_;
  Budget& budget_;
};

AttributePath take_path(Arguments& arguments) { return {arguments.take("attribute", Value()), arguments.budget}; }

// A filter or test that is named by an argument, with the arguments after its name.
class NamedCall {
 public:
  NamedCall(Arguments& arguments, std::string_view kind, const NamedBuiltin* (*find)(std::string_view))
      : name_(arguments.take(kind)),
        builtin_(find(name_.bytes())),
        positional_(arguments.take_positional()),
        keywords_(arguments.take_keywords()),
        kind_(kind) {}

  Value apply(const Value& item, Budget& budget) const {
    if (builtin_ == nullptr) fail_unsupported(kind_, name_.bytes());
    Arguments arguments(builtin_->name, budget);
    for (const Value& value : positional_) arguments.add(value);
    for (const auto& [name, value] : keywords_) arguments.add(name, value);
    Value result = builtin_->call(item, arguments);
    arguments.finish();
    return result;
  }

  // Only map('map', 'map', ...) makes filters recurse, and then by one level for each argument.
  void limit_nesting() const {
    constexpr size_t kMaxArguments = 8;
    if (name_.bytes() == "map" && positional_.size() > kMaxArguments) fail("map() is nested too deeply");
  }

 private:
  Value name_;
  const NamedBuiltin* builtin_;
  List positional_;
  Dict keywords_;
  std::string_view kind_;
};

// These filters take any false value, None included, as empty.
Items items_if_true(const Value& value, Budget& budget) {
  return {value.is_true() ? value : Value(List(budget)), budget};
}

Value map(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  List mapped(budget);
  if (arguments.has_positional()) {
    const NamedCall filter(arguments, "filter", find_filter);
    filter.limit_nesting();
    for (const Value& item : items_if_true(self, budget)) mapped.push(filter.apply(item, budget));
  } else {
    const Value attribute = arguments.take("attribute");
    const AttributePath path(attribute, budget, arguments.take("default", Value()));
    for (const Value& item : items_if_true(self, budget)) mapped.push(path.follow(item));
  }
  return Value(std::move(mapped), Type::kGenerator);
}

template <bool kKeep, bool kByAttribute>
Value select(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  const AttributePath path(kByAttribute ? arguments.take("attribute") : Value(), budget);
  const auto test = arguments.has_positional() ? std::make_unique<NamedCall>(arguments, "test", find_test) : nullptr;
  List kept(budget);
  for (const Value& item : items_if_true(self, budget)) {
    const Value subject = path.follow(item);
    if ((test ? test->apply(subject, budget) : subject).is_true() == kKeep) kept.push(item);
  }
  return Value(std::move(kept), Type::kGenerator);
}

List to_list(const Value& iterable, Budget& budget) {
  List items(budget);
  for (const Value& item : Items(iterable, budget)) items.push(item);
  return items;
}

Value length_filter(const Value& self, Arguments& arguments) {
  return Value::from_unsigned(length(self, arguments.budget));
}

Value items_filter(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  return Value(self.is_undefined() ? List(budget) : entry_pairs(self.dict(), budget), Type::kGenerator);
}

Value first(const Value& self, Arguments& arguments) {
  const Items items(self.is_string() ? self.substr(0, skip_characters(self.bytes(), 1)) : self, arguments.budget);
  if (items.empty()) return Value::undefined("there is no first item");
  if (self.is(Type::kGenerator)) self.list().consumed -= items.size() - 1;
  return items[0];
}

Value last(const Value& self, Arguments& arguments) {
  if (self.is(Type::kGenerator)) self.fail_expecting("a list");
  if (self.is_string()) return get_item(self, Value(-1), arguments.budget);
  const Items items(self, arguments.budget);
  return items.empty() ? Value::undefined("there is no last item") : items[items.size() - 1];
}

Value reverse(const Value& self, Arguments& arguments) {
  if (self.is_string()) return get_slice(self, Value(), Value(), Value(-1), arguments.budget);
  List items = to_list(self, arguments.budget);
  items.reverse();
  return Value(std::move(items), self.is(Type::kGenerator) ? Type::kList : Type::kGenerator);
}

Value join_filter(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  const Value separator = to_string(arguments.take("d", Value("", budget)), budget);
  const AttributePath path = take_path(arguments);
  const Items items(self, budget);
  Text out(budget);
  for (const Value& item : items) {
    if (&item != items.begin()) out.append(separator.text());
    out.append(to_string(path.follow(item), budget).text());
  }
  return Value(std::move(out));
}

Value sum(const Value& self, Arguments& arguments) {
  const AttributePath path = take_path(arguments);
  Value total = arguments.take("start", Value(0));
  if (total.is_string()) fail("sum() cannot add strings; use join()");
  for (const Value& item : Items(self, arguments.budget)) {
    total = compute(Operator::kAdd, total, path.follow(item), arguments.budget);
  }
  return total;
}

template <Operator kBeats>
Value extreme(const Value& self, Arguments& arguments) {
  const bool case_sensitive = arguments.take_flag("case_sensitive");
  const Items items(self, arguments.budget);
  const List keys = take_path(arguments).keys(items, case_sensitive);
  if (items.empty()) return Value::undefined("an empty sequence has no least or greatest item");
  size_t best = 0;
  for (size_t i = 1; i < items.size(); ++i) best = holds(kBeats, keys[i], keys[best], arguments.budget) ? i : best;
  return items[best];
}

Value unique(const Value& self, Arguments& arguments) {
  const bool case_sensitive = arguments.take_flag("case_sensitive");
  const AttributePath path = take_path(arguments);
  Dict seen(arguments.budget);
  List kept(arguments.budget);
  for (const Value& item : Items(self, arguments.budget)) {
    seen.set(path.key(item, case_sensitive), Value());
    if (seen.size() > kept.size()) kept.push(item);
  }
  return Value(std::move(kept), Type::kGenerator);
}

Value sorted_by(const Items& items, const List& keys, bool descending, Budget& budget) {
  List sorted(budget);
  for (const size_t index : sorted_order(keys, descending, budget)) sorted.push(items[index]);
  return Value(std::move(sorted));
}

Value sort(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  const bool descending = arguments.take_flag("reverse");
  const bool case_sensitive = arguments.take_flag("case_sensitive");
  const Value attributes = arguments.take("attribute", Value());
  std::vector<AttributePath> paths;
  for (const Value& attribute :
       attributes.is_string() ? split_at(attributes, ',', budget) : List(budget, {attributes})) {
    paths.emplace_back(attribute, budget);
  }
  const Items items(self, budget);
  List keys(budget);
  for (const Value& item : items) {
    List key(budget);
    for (const AttributePath& path : paths) key.push(path.key(item, case_sensitive));
    keys.push(Value(std::move(key)));
  }
  return sorted_by(items, keys, descending, budget);
}

Value dictsort(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  const bool case_sensitive = arguments.take_flag("case_sensitive");
  const Value by = arguments.take("by", Value("key", budget));
  if (by.bytes() != "key" && by.bytes() != "value") fail("dictsort() sorts by 'key' or 'value'");
  const Items pairs(Value(entry_pairs(self.dict(), budget)), budget);
  const List keys = AttributePath(Value(by.bytes() == "key" ? 0 : 1), budget).keys(pairs, case_sensitive);
  return sorted_by(pairs, keys, arguments.take_flag("reverse"), budget);
}

Value groupby(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  const Value attribute = arguments.take("attribute");
  const AttributePath path(attribute, budget, arguments.take("default", Value()));
  const Items items(self, budget);
  const List keys = path.keys(items, arguments.take_flag("case_sensitive"));
  const std::vector<size_t> order = sorted_order(keys, false, budget);
  List groups(budget);
  for (size_t at = 0; at < order.size();) {
    const size_t leader = order[at++];
    List members(budget, {items[leader]});
    while (at < order.size() && equal(keys[order[at]], keys[leader], budget)) members.push(items[order[at++]]);
    groups.push(Value(List(budget, {path.follow(items[leader]), Value(std::move(members))}), Type::kTuple).as_group());
  }
  return Value(std::move(groups));
}

// The next `count` items, filled up to `size` with `filler` unless that is None.
Value take_part(const Items& items, size_t& at, size_t count, size_t size, const Value& filler, Budget& budget) {
  List part(budget);
  while (part.size() < count && at < items.size()) part.push(items[at++]);
  while (part.size() < size && !filler.is_none()) part.push(filler);
  return Value(std::move(part));
}

size_t take_positive(Arguments& arguments, std::string_view name) {
  const int64_t count = arguments.take(name).integer();
  if (count <= 0) fail("'{}' must be positive, found {}", name, count);
  return count;
}

Value batch(const Value& self, Arguments& arguments) {
  const size_t size = take_positive(arguments, "linecount");
  const Value filler = arguments.take("fill_with", Value());
  const Items items(self, arguments.budget);
  List rows(arguments.budget);
  for (size_t at = 0; at < items.size();) rows.push(take_part(items, at, size, size, filler, arguments.budget));
  return Value(std::move(rows), Type::kGenerator);
}

Value slice(const Value& self, Arguments& arguments) {
  const size_t count = take_positive(arguments, "slices");
  const Value filler = arguments.take("fill_with", Value());
  const Items items(self, arguments.budget);
  const size_t shortest = items.size() / count;
  List columns(arguments.budget);
  for (size_t at = 0; columns.size() < count;) {
    const size_t size = shortest + (columns.size() < items.size() % count ? 1 : 0);
    columns.push(take_part(items, at, size, shortest + 1, filler, arguments.budget));
  }
  return Value(std::move(columns), Type::kGenerator);
}

constexpr NamedBuiltin kSequenceFilters[] = {
    {"length", length_filter},
    {"count", length_filter},
    {"list", [](const Value& self, Arguments& arguments) { return Value(to_list(self, arguments.budget)); }},
    {"items", items_filter},
    {"first", first},
    {"last", last},
    {"reverse", reverse},
    {"join", join_filter},
    {"map", map},
    {"select", select<true, false>},
    {"reject", select<false, false>},
    {"selectattr", select<true, true>},
    {"rejectattr", select<false, true>},
    {"sum", sum},
    {"min", extreme<Operator::kLess>},
    {"max", extreme<Operator::kGreater>},
    {"unique", unique},
    {"sort", sort},
    {"dictsort", dictsort},
    {"groupby", groupby},
    {"batch", batch},
    {"slice", slice},
};

}  // namespace

std::span<const NamedBuiltin> sequence_filters() { return kSequenceFilters; }

}  // namespace tovrin::jinja
